//! The top of the actor tree.

use std::sync::Arc;

use troupe_proto::Result;

use crate::actor::{Actor, Address};
use crate::ambient::Ambient;
use crate::blocks::Blocks;
use crate::delivery::Delivery;
use crate::layout::LayoutActor;
use crate::listener::Listener;
use crate::registry::{Registry, Surroundings};
use crate::server::Server;

pub struct Root;

impl Actor for Root {
    type Msg = !;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<!>) -> Result<Root> {
        let (actors, parent) = (&server.actors, Some(me.node()));
        actors.blocks.spawn::<Blocks>(parent, server.clone()).await?;
        actors.layout.spawn::<LayoutActor>(parent, server.clone()).await?;
        actors.registry.spawn::<Registry>(parent, Surroundings::new(server.clone())).await?;
        actors.ambient.spawn::<Ambient>(parent, server.clone()).await?;
        actors.delivery.spawn::<Delivery>(parent, server.clone()).await?;
        // Last, so that no request sees a half-recovered server.
        actors.listener.spawn::<Listener>(parent, server.clone()).await?;
        Ok(Root)
    }

    async fn handle(&mut self, never: !) {
        never
    }
}
