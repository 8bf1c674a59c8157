//! Turns a request's `place` into a spot in the layout, and puts a new block there.

use std::path::Path;

use troupe_proto::layout::Place;
use troupe_proto::vt::Size;
use troupe_proto::{BlockId, Result, fail};

use super::model::Spot;
use crate::blocks::Block;
use crate::listener::Call;
use crate::project::Checkout;
use crate::server::Server;

pub fn project_of(cwd: &Path) -> Spot {
    match Checkout::of(cwd) {
        Some(Checkout { top, project, .. }) => {
            Spot::Project { folder: top, repository: Some(project) }
        }
        None => Spot::Project { folder: cwd.into(), repository: None },
    }
}

pub fn resolve(place: &Place, cwd: &Path, call: &Call) -> Result<Spot> {
    let named = place.target.as_ref().map(|target| call.server.blocks.find(target)).transpose()?;
    Ok(match (place.split, named.map(|block| block.id), &place.workspace) {
        (None, None, Some(name)) if name.is_empty() => {
            fail!(InvalidParams, "the workspace's name is empty")
        }
        (None, None, Some(name)) => Spot::Named(name.clone(), cwd.into()),
        (.., Some(_)) => fail!(
            InvalidParams,
            "a workspace cannot be given with a split or a target; leave one out"
        ),
        (None, None, None) if place.own_workspace => {
            let checkout = Checkout::of(cwd).filter(|checkout| checkout.top == cwd);
            let repository = checkout.map_or(cwd.into(), |checkout| checkout.project);
            Spot::Project { folder: cwd.into(), repository: Some(repository) }
        }
        (None, None, None) => project_of(cwd),
        (None, Some(target), None) => Spot::Near(target),
        (Some(side), target, None) => {
            let layout = &call.server.layout.borrow().layout;
            let usual =
                || call.block().map(|block| block.id).or(layout.focus).or(layout.blocks().pop());
            match target.or_else(usual) {
                Some(target) => Spot::Beside(target, side),
                None => fail!(NotFound, "there is no block to split; leave the split out"),
            }
        }
    })
}

/// The place for a block that is about to be made.
pub struct Placing {
    spot: Spot,
    /// Its size, as the last client would show it there.
    pub size: Size,
}

impl Placing {
    pub fn plan(place: &Place, cwd: &Path, call: &Call) -> Result<Placing> {
        let spot = resolve(place, cwd, call)?;
        let model = call.server.layout.borrow().clone();
        if matches!(spot, Spot::Project { .. }) {
            return Ok(Placing { spot, size: model.area().clamped() });
        }
        let (mut trial, stand_in) = (super::Model::clone(&model), BlockId(0));
        trial.place(stand_in, &spot)?;
        Ok(Placing { spot, size: trial.size_of(stand_in).unwrap_or(Size::DEFAULT) })
    }

    /// `guessed` says that the block has our size, and not one that its maker chose.
    pub async fn carry_out(self, server: &Server, block: &Block, guessed: bool) -> Result<()> {
        block.console.set_host_colors(&server.layout.borrow().colors);
        let (id, cwd) = (block.id, block.info().cwd);
        let placed = super::change(server, move |model| {
            model.guessed.extend(guessed.then_some((id, self.size)));
            let before = model.clone();
            // Its target may have gone meanwhile, and it must be somewhere.
            model.place(id, &self.spot).or_else(|_| {
                *model = before;
                model.place(id, &project_of(&cwd))
            })
        });
        placed.await
    }
}
