//! Which key does which action: the defaults, with the user's bindings on top.

use troupe_proto::config::{ACTIONS, Action, Chord, Keys};
use troupe_proto::vt::Key;

pub struct Keymap {
    pub prefix: Chord,
    /// After the prefix. The user's come first, so that hints show them.
    bound: Vec<(Chord, Action)>,
    direct: Vec<(Chord, Action)>,
}

impl Keymap {
    pub fn new(keys: &Keys) -> Keymap {
        let [mut bound, direct] = [&keys.bind, &keys.direct].map(|table| {
            let mut pairs: Vec<_> = table.iter().map(|(chord, action)| (*chord, *action)).collect();
            pairs.retain(|(_, action)| *action != Action::Unbound);
            pairs.sort_by_key(|(chord, _)| chord.0.to_string());
            pairs
        });
        for info in ACTIONS {
            let chords =
                info.keys.iter().filter_map(|key| key.parse::<Key>().ok().map(Chord::from));
            let free = chords.filter(|chord| !keys.bind.contains_key(chord));
            bound.extend(free.map(|chord| (chord, info.action)));
        }
        Keymap { prefix: keys.prefix, bound, direct }
    }

    pub fn after_prefix(&self, chord: Chord) -> Option<Action> {
        self.bound.iter().find(|(known, _)| *known == chord).map(|(_, action)| *action)
    }

    pub fn direct(&self, chord: Chord) -> Option<Action> {
        self.direct.iter().find(|(known, _)| *known == chord).map(|(_, action)| *action)
    }

    /// The key to press after the prefix.
    pub fn key(&self, action: Action) -> Option<Key> {
        self.bound.iter().find(|(_, known)| *known == action).map(|(chord, _)| chord.0)
    }

    /// All that the user must press, such as `C-b x`.
    pub fn hint(&self, action: Action) -> Option<String> {
        let direct = self.direct.iter().find(|(_, known)| *known == action);
        let direct = direct.map(|(chord, _)| chord.0.to_string());
        direct.or_else(|| Some(format!("{} {}", self.prefix.0, self.key(action)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_key_does_its_action_and_is_in_the_manual() {
        let (keymap, manual) = (Keymap::new(&Keys::default()), include_str!("../../docs/keys.md"));
        for info in ACTIONS {
            for key in info.keys {
                let chord = Chord::from(key.parse::<Key>().unwrap());
                assert_eq!(keymap.after_prefix(chord), Some(info.action), "{key}");
            }
            let keys: Vec<_> = info.keys.iter().map(|key| format!("`{key}`")).collect();
            let keys = keys.join(" ").replace('|', r"\|");
            let row = format!("| {keys} | `{}` | {} |", info.name, info.help);
            assert!(manual.contains(&row), "docs/keys.md lacks the row\n{row}");
        }
    }
}
