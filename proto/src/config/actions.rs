//! The table of what a key can do. Bindings, the palette, the help screen and the docs all come from it.

use serde::Deserialize;

pub struct ActionInfo {
    pub action: Action,
    /// As `config.toml` spells it.
    pub name: &'static str,
    pub group: &'static str,
    /// The default keys, after the prefix.
    pub keys: &'static [&'static str],
    pub help: &'static str,
}

macro_rules! actions {
    ($($group:literal { $($action:ident $name:literal [$($key:literal)*] $help:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        #[serde(try_from = "String")]
        pub enum Action {
            $($($action,)*)*
            /// Takes a default binding away.
            Unbound,
        }

        pub const ACTIONS: &[ActionInfo] = &[$($(ActionInfo {
            action: Action::$action, name: $name, group: $group, keys: &[$($key),*], help: $help,
        },)*)*];
    };
}

actions! {
    "Everywhere" {
        Palette "palette" ["f" ":" "w" "s"] "Find a block or command";
        Help "help" ["?"] "Show the keys";
        Sidebar "sidebar" ["b"] "Show or hide the sidebar";
        NextAgent "next-agent" ["a"] "Go to an agent that needs you";
        NextUnread "next-unread" ["u"] "Go to an unread block";
        Inbox "inbox" ["m"] "Read and answer your mail";
        Messages "messages" ["~"] "List notifications";
        Redraw "redraw" ["r"] "Redraw the screen";
        Suspend "suspend" ["C-z"] "Suspend the client";
        Detach "detach" ["d"] "Detach";
    }
    "Blocks" {
        SplitRight "split-right" ["%" "|"] "Split to the right";
        SplitDown "split-down" ["\"" "-"] "Split downward";
        Zoom "zoom" ["z"] "Zoom in or out";
        FocusLeft "focus-left" ["Left"] "Focus left";
        FocusRight "focus-right" ["Right"] "Focus right";
        FocusUp "focus-up" ["Up"] "Focus up";
        FocusDown "focus-down" ["Down"] "Focus down";
        NextPane "next-pane" ["o"] "Focus the next split";
        LastBlock "last-block" [";"] "Focus the last block";
        NextBlock "next-block" ["j"] "Next block in the sidebar";
        PreviousBlock "previous-block" ["k"] "Previous block in the sidebar";
        RenameBlock "rename-block" ["."] "Rename the block";
        RestartBlock "restart-block" ["R"] "Restart the block";
        CloseBlock "close-block" ["x"] "Close the block";
    }
    "Agents" {
        TakeSuggestion "take-suggestion" ["y"] "Type the suggested prompt";
        CatchUp "catch-up" ["U"] "Catch up on the agents";
    }
    "Layout" {
        PushLeft "resize-left" ["C-Left" "M-Left" "H"] "Move the border left";
        PushRight "resize-right" ["C-Right" "M-Right" "L"] "Move the border right";
        PushUp "resize-up" ["C-Up" "M-Up" "K"] "Move the border up";
        PushDown "resize-down" ["C-Down" "M-Down" "J"] "Move the border down";
        SwapPrevious "swap-previous" ["{"] "Swap with the previous split";
        SwapNext "swap-next" ["}"] "Swap with the next split";
        Even "even" ["E" "="] "Even out the splits";
        NextLayout "next-layout" ["Space"] "Cycle through layouts";
        BreakOut "break-out" ["!"] "Move the block to a new tab";
        Join "join" ["@"] "Bring a block into this tab";
    }
    "Tabs" {
        NewTab "new-tab" ["c"] "New tab";
        NextTab "next-tab" ["n"] "Next tab";
        PreviousTab "previous-tab" ["p"] "Previous tab";
        LastTab "last-tab" ["l"] "Last tab";
        Tab1 "tab-1" ["1"] "Tab 1";
        Tab2 "tab-2" ["2"] "Tab 2";
        Tab3 "tab-3" ["3"] "Tab 3";
        Tab4 "tab-4" ["4"] "Tab 4";
        Tab5 "tab-5" ["5"] "Tab 5";
        Tab6 "tab-6" ["6"] "Tab 6";
        Tab7 "tab-7" ["7"] "Tab 7";
        Tab8 "tab-8" ["8"] "Tab 8";
        Tab9 "tab-9" ["9"] "Tab 9";
        MoveTabLeft "move-tab-left" ["<"] "Move the tab left";
        MoveTabRight "move-tab-right" [">"] "Move the tab right";
        RenameTab "rename-tab" [","] "Rename the tab";
        CloseTab "close-tab" ["&"] "Close the tab";
    }
    "Workspaces" {
        NewWorkspace "new-workspace" ["C"] "Open a folder as a workspace";
        NextWorkspace "next-workspace" [")"] "Next workspace";
        PreviousWorkspace "previous-workspace" ["("] "Previous workspace";
        RenameWorkspace "rename-workspace" ["$"] "Rename the workspace";
        CloseWorkspace "close-workspace" ["X"] "Close the workspace";
        Diff "diff" ["D"] "Show the diff of the checkout";
        NextMachine "next-machine" ["h"] "Next machine";
    }
    "History" {
        CopyMode "copy-mode" ["["] "Scroll and copy";
        PageUp "page-up" ["PageUp"] "Scroll up a page";
        Search "search" ["/"] "Search the history";
        Paste "paste" ["]"] "Paste the last copy";
        EditHistory "edit-history" ["e"] "Open the history in $EDITOR";
        ClearHistory "clear-history" [] "Erase the history";
    }
}

impl TryFrom<String> for Action {
    type Error = String;

    fn try_from(name: String) -> Result<Action, String> {
        let known = ACTIONS.iter().find(|info| info.name == name).map(|info| info.action);
        known.or((name == "none").then_some(Action::Unbound)).ok_or_else(|| {
            format!(
                "{name:?} is not an action; use one from keys.md, such as `split-right`, or `none`"
            )
        })
    }
}

impl Action {
    /// The tab that it selects, from 0.
    pub fn tab_index(self) -> Option<usize> {
        (self as usize).checked_sub(Action::Tab1 as usize).filter(|index| *index < 9)
    }

    /// Whether its key works again without the prefix, if it is pressed at once.
    pub fn repeats(self) -> bool {
        matches!(self, Action::PushLeft | Action::PushRight | Action::PushUp | Action::PushDown)
    }
}
