//! What a client is told as it happens, apart from screens and the layout.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;
use troupe_proto::event::What;
use troupe_proto::view::{Attach, Json, ToClient};

use super::clients::ClientId;
use crate::actor::Task;
use crate::blocks::Signal;
use crate::layout;
use crate::server::Server;

/// Subscribes at once, and passes news on until the tasks are dropped. `seat` is absent for a
/// read-only client.
pub fn relay(
    server: &Arc<Server>,
    attach: &Attach,
    seat: Option<ClientId>,
    mail: &mpsc::Sender<ToClient>,
) -> [Task; 2] {
    [
        Task::spawn(kept(server.clone(), attach, mail.clone())),
        Task::spawn(fleeting(server.clone(), attach.client, seat, mail.clone())),
    ]
}

/// Events, starting with those that came while nobody was attached.
fn kept(
    server: Arc<Server>,
    attach: &Attach,
    mail: mpsc::Sender<ToClient>,
) -> impl Future<Output = ()> + use<> {
    let (arrival, read_only) = (server.events.newest(), attach.read_only);
    let mut events = server.events.follow(attach.since.or(Some(server.layout.borrow().told)));
    async move {
        for problem in server.events.problems() {
            let _ = mail.send(ToClient::Problem(problem)).await;
        }
        loop {
            let event = events.next().await;
            let seq = event.seq;
            let wanted = match event.what {
                What::Notification { .. } => true,
                // One that left nothing out is not worth telling afterwards.
                What::MemoryDelivered { ref notice, .. } => seq > arrival || !notice.is_whole(),
                // An old one about the server as a whole is either mended, or among the problems.
                What::Notice { .. } => event.block.is_some() || seq > arrival,
                What::Inbox { .. } => seq > arrival,
                _ => false,
            };
            if wanted && mail.send(ToClient::Event(Json((*event).clone()))).await.is_err() {
                return;
            }
            if (wanted || seq == arrival) && !read_only {
                layout::note(&server, move |model| model.told = model.told.max(seq));
            }
        }
    }
}

fn fleeting(
    server: Arc<Server>,
    own: u64,
    seat: Option<ClientId>,
    mail: mpsc::Sender<ToClient>,
) -> impl Future<Output = ()> {
    let (mut signals, mut settings) = (server.blocks.signals(), server.settings.subscribe());
    let mut bells = server.blocks.bells();
    async move {
        loop {
            let message = tokio::select! {
                Ok(()) = settings.changed() => ToClient::ConfigChanged,
                bell = bells.recv() => match bell {
                    Err(RecvError::Closed) => return,
                    _ => ToClient::Bell,
                },
                signal = signals.recv() => {
                    // Only the clipboard of the person who is here now is written.
                    let latest = seat.is_some() && server.clients.lock().latest() == seat;
                    match signal {
                        Ok((block, Signal::Holds { client })) if client == own => {
                            ToClient::Refused(super::nested(block).message)
                        }
                        Ok((block, Signal::Clipboard { base64, .. })) if latest => {
                            match STANDARD_NO_PAD.decode(base64.trim_end_matches('=')) {
                                Ok(text) => ToClient::Clipboard(text),
                                Err(_) => ToClient::Problem(format!("{block} tried to copy something that is not base64")),
                            }
                        }
                        Ok((block, Signal::Focus { zoom })) if latest => ToClient::Focus { block, zoom },
                        Ok(_) | Err(RecvError::Lagged(_)) => continue,
                        Err(RecvError::Closed) => return,
                    }
                }
            };
            if mail.send(message).await.is_err() {
                return;
            }
        }
    }
}
