//! Who is attached, what each one shows, and whose size each block takes. Plain rules, with no I/O.
//!
//! A block belongs to the client that last typed in it, and follows that client's pane. Looking
//! at a block that somebody has sized never changes it.

use std::collections::{HashMap, HashSet};

use troupe_proto::BlockId;
use troupe_proto::view::Showing;
use troupe_proto::vt::{HostColors, Size};

pub type ClientId = u64;

/// Read-only clients have no say, and so no place here.
#[derive(Default)]
pub struct Clients {
    /// The one used last is last.
    all: Vec<Client>,
    owners: HashMap<BlockId, ClientId>,
}

#[derive(Default)]
struct Client {
    id: ClientId,
    showing: Option<Showing>,
    colors: Option<HostColors>,
    /// The room that it last had for each block.
    rooms: HashMap<BlockId, Size>,
    /// Its user has changed the size of its window or sidebar.
    reshaped: bool,
}

/// A block's size now, and whether that is only a guess.
pub type Sized = (Size, bool);

impl Clients {
    /// A newcomer waits at the back until it is used.
    pub fn join(&mut self, id: ClientId) {
        self.all.insert(0, Client { id, ..Client::default() });
    }

    pub fn leave(&mut self, id: ClientId) {
        self.all.retain(|client| client.id != id);
        self.owners.retain(|_, owner| *owner != id);
    }

    pub fn latest(&self) -> Option<ClientId> {
        self.all.last().map(|client| client.id)
    }

    /// The room for a tab and the colours, of the client that was used last.
    pub fn latest_screen(&self) -> (Option<Size>, Option<HostColors>) {
        let Some(client) = self.all.last() else { return (None, None) };
        (client.showing.as_ref().map(|showing| showing.area), client.colors.clone())
    }

    /// Returns whether another client was the latest until now.
    pub fn used(&mut self, id: ClientId) -> bool {
        let at = self.all.iter().position(|client| client.id == id);
        at.filter(|at| at + 1 < self.all.len())
            .inspect(|at| self.all[*at..].rotate_left(1))
            .is_some()
    }

    pub fn set_colors(&mut self, id: ClientId, colors: HostColors) {
        if let Some(client) = self.all.iter_mut().find(|client| client.id == id) {
            client.colors = Some(colors);
        }
    }

    fn showings(&self) -> impl Iterator<Item = &Showing> {
        self.all.iter().filter_map(|client| client.showing.as_ref())
    }

    pub fn shown(&self) -> HashSet<BlockId> {
        self.showings().flat_map(|showing| &showing.panes).map(|(block, _)| *block).collect()
    }

    /// The blocks that have some user's keyboard.
    pub fn focused(&self) -> HashSet<BlockId> {
        self.showings()
            .filter(|showing| showing.active)
            .filter_map(|showing| showing.focus)
            .collect()
    }

    /// Returns the blocks that are now to have this client's size.
    pub fn show(
        &mut self,
        id: ClientId,
        showing: Showing,
        sized: impl Fn(BlockId) -> Option<Sized>,
    ) -> Vec<(BlockId, Size)> {
        let alone = self.all.len() == 1;
        let Some(client) = self.all.iter_mut().find(|client| client.id == id) else {
            return Vec::new();
        };
        let before = client.showing.replace(showing.clone());
        client.reshaped |= before.as_ref().is_some_and(|before| before.area != showing.area);
        client.rooms.retain(|block, _| sized(*block).is_some());
        self.owners.retain(|block, _| sized(*block).is_some());
        let mut taken = showing.panes;
        taken.retain(|&(block, room)| {
            let Some((size, guessed)) = sized(block) else { return false };
            let had = client.rooms.insert(block, room);
            let takes = match self.owners.get(&block) {
                // Otherwise a size that a script set stands.
                Some(owner) => *owner == id && had != Some(room),
                None => {
                    size == room.clamped()
                        || (alone && (guessed || client.reshaped))
                        || had.is_some_and(|had| had != room)
                }
            };
            self.owners.extend(takes.then_some((block, id)));
            takes
        });
        taken
    }

    /// Returns the blocks that are now to have this client's size: the one typed in, and those
    /// beside it that nobody else has. `size` is the block's present one.
    pub fn typed(&mut self, id: ClientId, block: BlockId, size: Size) -> Vec<(BlockId, Size)> {
        let client = self.all.iter().find(|client| client.id == id);
        let panes = client
            .and_then(|client| client.showing.as_ref())
            .map_or(&[][..], |showing| &showing.panes);
        let takes = |&(shown, room): &(BlockId, Size)| match self.owners.get(&shown) {
            Some(owner) => shown == block && (*owner != id || room.clamped() != size),
            None => true,
        };
        let taken: Vec<_> = panes.iter().copied().filter(takes).collect();
        self.owners.extend(taken.iter().map(|(block, _)| (*block, id)));
        taken
    }
}
