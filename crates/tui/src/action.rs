//! The action table. Key bindings, hints, the help screen and the manual's key reference all come from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Move,
    Views,
    Look,
    Offsets,
    General,
    Demo,
    Replay,
}

impl Section {
    pub const ALL: [Self; 7] = [
        Self::Move,
        Self::Views,
        Self::Offsets,
        Self::Look,
        Self::General,
        Self::Demo,
        Self::Replay,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Move => "Move",
            Self::Views => "Views",
            Self::Look => "Look",
            Self::Offsets => "Offsets",
            Self::General => "General",
            Self::Demo => "Demo",
            Self::Replay => "Replay",
        }
    }
}

pub struct Entry {
    pub action: Action,
    pub section: Section,
    /// The name in `[keys]`.
    pub name: &'static str,
    /// The default keys, separated by spaces.
    pub keys: &'static str,
    /// A word for the hint row.
    pub hint: &'static str,
    pub help: &'static str,
}

macro_rules! actions {
    ($($section:ident { $($action:ident $name:literal $keys:literal $hint:literal $help:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        /// In the order of [`Action`].
        pub const ACTIONS: &[Entry] = &[$($(Entry {
            action: Action::$action,
            section: Section::$section,
            name: $name,
            keys: $keys,
            hint: $hint,
            help: $help,
        },)*)*];
    };
}

actions! {
    Move {
        Up               "up"                "up k"       "up"         "Previous row";
        Down             "down"              "down j"     "down"       "Next row";
        PageUp           "page_up"           "pgup"       "page up"    "Previous page";
        PageDown         "page_down"         "pgdn"       "page down"  "Next page";
        Top              "top"               "g home"     "first"      "First row";
        Bottom           "bottom"            "G end"      "last"       "Last row";
        Open             "open"              "enter"      "open"       "Go into the selected row";
        Back             "back"              "esc"        "back"       "Go back, or clear";
        PreviousGroup    "previous_group"    "["          "group"      "Previous group";
        NextGroup        "next_group"        "]"          "group"      "Next group";
    }
    Views {
        NextView         "next_view"         "tab"        "views"      "Next view";
        PreviousView     "previous_view"     "shift+tab"  "views"      "Previous view";
        Groups           "groups"            "1"          "Groups"     "Groups";
        Topics           "topics"            "2"          "Topics"     "Topics";
        Members          "members"           "3"          "Members"    "Members";
        Rebalances       "rebalances"        "4"          "Rebalances" "Rebalances";
        Heatmap          "heatmap"           "5"          "Heatmap"    "Heatmap";
        Journal          "journal"           "6"          "Journal"    "Journal";
        Incidents        "incidents"         "7"          "Incidents"  "Incidents";
        Explain          "explain"           "e"          "why"        "Explain the trouble";
        Records          "records"           "v"          "records"    "Records at the commit";
    }
    Offsets {
        Mark             "mark"              "space"      "mark"       "Mark a partition";
        Commit           "commit"            "c"          "commit"     "Commit an offset";
        Reset            "reset"             "R"          "reset"      "Reset offsets";
        Skip             "skip"              "x"          "skip"       "Skip the next record";
        Undo             "undo"              "u"          "undo"       "Undo a change";
        Delete           "delete"            "D"          "delete"     "Delete offsets or a group";
        Redrive          "redrive"           "r"          "redrive"    "Send dead letters back";
    }
    Look {
        Filter           "filter"            "/"          "filter"     "Filter, or find a record";
        Problems         "problems"          "!"          "problems"   "Show only problems";
        Sort             "sort"              "s"          "sort"       "Sort by the next column";
        Reverse          "reverse"           "S"          "reverse"    "Reverse the order";
        ZoomIn           "zoom_in"           "z"          "zoom"       "Chart a shorter time";
        ZoomOut          "zoom_out"          "Z"          "zoom"       "Chart a longer time";
        ChartAge         "chart_age"         "b"          "age"        "Chart time behind, or lag";
        Format           "format"            "f"          "format"     "Value as text, JSON or hex";
        Theme            "theme"             "t"          "theme"      "Next theme";
    }
    General {
        Pause            "pause"             "p"          "pause"      "Pause or resume";
        Increase         "increase"          "+ ="        "interval"   "Raise interval or speed";
        Decrease         "decrease"          "-"          "interval"   "Lower interval or speed";
        Copy             "copy"              "y"          "copy"       "Copy the selected row";
        Silence          "silence"           "m"          "silence"    "Silence the group's pages";
        SaveHistory      "save_history"      "w"          "save"       "Save history for replay";
        Clusters         "clusters"          "C"          "clusters"   "Switch cluster";
        Help             "help"              "?"          "help"       "Help";
        Quit             "quit"              "q"          "quit"       "Quit";
    }
    Demo {
        StopConsumers    "stop_consumers"    "o"          "stop/start" "Stop the group's consumers";
        StartConsumers   "start_consumers"   "O"          "stop/start" "Start them again";
        AddConsumer      "add_consumer"      "a"          "add/drop"   "Add a consumer";
        RemoveConsumer   "remove_consumer"   "d"          "add/drop"   "Drop a consumer";
    }
    Replay {
        SeekBack         "seek_back"         "left"       "seek"       "Back 10 seconds";
        SeekForward      "seek_forward"      "right"      "seek"       "Forward 10 seconds";
        JumpBack         "jump_back"         "<"          "jump"       "Back 5 minutes";
        JumpForward      "jump_forward"      ">"          "jump"       "Forward 5 minutes";
        NextIncident     "next_incident"     "n"          "incident"   "Next incident";
        PreviousIncident "previous_incident" "N"          "incident"   "Previous incident";
    }
}

impl Action {
    pub fn entry(self) -> &'static Entry {
        &ACTIONS[self as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_exactly_these_actions() {
        let mut reference = String::from("| Keys | Does | Name in `[keys]` |\n|---|---|---|\n");
        for section in Section::ALL {
            reference += &format!("| **{}** | | |\n", section.title());
            for entry in ACTIONS.iter().filter(|entry| entry.section == section) {
                let keys = entry.keys.replace(' ', "` `");
                reference += &format!("| `{keys}` | {} | `{}` |\n", entry.help, entry.name);
            }
        }
        let manual = include_str!("../../../docs/dashboard.md");
        assert!(
            manual.contains(&format!("{reference}\n")),
            "docs/dashboard.md should hold:\n{reference}"
        );
    }
}
