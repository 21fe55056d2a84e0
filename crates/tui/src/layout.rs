//! Where each pane goes. Drawing, paging and the mouse all ask here, so they cannot disagree.
//!
//! A pane for which there is no room is an empty rectangle.

use ratatui::layout::{Position, Rect, Size};

use super::{
    screens::diagnosis,
    state::{Pane, State, Tab},
    widgets::canvas::{below, cells, indented, inside},
};

pub const SMALLEST: Size = Size::new(40, 10);
/// From this width on, two panes fit side by side; and from the second, beside the partitions too.
const TWO_ABREAST: u16 = 100;
const WIDE: u16 = 170;
/// Two borders and a row of titles.
const TABLE_CHROME: u16 = 3;
const LOWEST_CHART: u16 = 6;
const DETAIL_HEIGHT: u16 = 12;
const INCIDENT_HEIGHT: u16 = 6;
const MEMBER_HEIGHT: u16 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub header: Rect,
    /// Why the data is old or partial, or where a recording stands.
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
    /// The view's first pane, whose top border names the views.
    pub main: Rect,
    /// What belongs to the selected row.
    pub detail: Rect,
    /// Beside the detail, or wherever there is room to spare.
    pub side: Rect,
    pub chart: Rect,
    pub heatmap: Rect,
    pub rebalances: Rect,
    /// The rows that a group's verdict takes, above its partitions.
    pub diagnosis_rows: u16,
}

fn split_rows(area: Rect, top: u16) -> (Rect, Rect) {
    (
        Rect {
            height: top.min(area.height),
            ..area
        },
        below(area, top),
    )
}

fn split_columns(area: Rect, percent: u32, from_width: u16) -> (Rect, Rect) {
    let left = match area.width >= from_width {
        true => (u32::from(area.width) * percent / 100) as u16,
        false => area.width,
    };
    (
        Rect {
            width: left,
            ..area
        },
        indented(area, left),
    )
}

fn table_height(rows: usize) -> u16 {
    cells(rows.clamp(3, 1_000)) + TABLE_CHROME
}

impl Layout {
    pub fn of(state: &State) -> Self {
        let (header, rest) = split_rows(Rect::from((Position::ORIGIN, state.size)), 1);
        let has_banner = state.feed.playback.is_some()
            || state.kept.shows_moment
            || state.background.is_some()
            || (state.feed.view.is_some() && (state.is_stale() || !state.view.gaps.is_empty()));
        let (banner, rest) = split_rows(rest, has_banner.into());
        let (body, footer) = split_rows(rest, rest.height.saturating_sub(1));
        let diagnosis_rows = match body.height {
            0..16 => 1,
            22.. if body.width < TWO_ABREAST => 3,
            _ => 2,
        };
        let mut layout = Self {
            header,
            banner,
            body,
            footer,
            main: body,
            diagnosis_rows,
            ..Self::default()
        };
        match state.tab {
            _ if state.viewer.is_some() => layout.records(),
            Tab::Groups => layout.overview(state),
            Tab::Heatmap if state.is_on_fold() => layout.overview(state),
            Tab::Heatmap => layout.history(state),
            Tab::Topics => {
                layout.list_and_details(state.view.topics.len(), DETAIL_HEIGHT, 55);
                let partitions = state.lists.topic_partitions.rows().len();
                layout.chart_below_details(state, table_height(partitions));
            }
            Tab::Members => {
                // In steps, so that the panes stand still while a member comes and goes.
                let members = state.lists.members.rows().len().next_multiple_of(8);
                layout.list_and_details(members, MEMBER_HEIGHT, 100);
                layout.chart_below_details(state, MEMBER_HEIGHT.max(body.height / 5));
                (layout.detail, layout.side) = split_columns(layout.detail, 38, WIDE);
            }
            Tab::Rebalances => {
                layout.list_and_details(state.view.rebalances.len(), (body.height / 3).max(9), 48)
            }
            Tab::Incidents => {
                let rows = state.kept.incidents.as_ref().map_or(0, Vec::len);
                layout.list_and_details(rows, INCIDENT_HEIGHT + LOWEST_CHART * 2, 100);
                let has_lag = state.incident().is_some_and(|it| it.group.is_some());
                if has_lag && layout.detail.height >= INCIDENT_HEIGHT + LOWEST_CHART {
                    (layout.detail, layout.chart) = split_rows(layout.detail, INCIDENT_HEIGHT);
                }
            }
            Tab::Journal => {
                let changes = &state.lists.journal;
                layout.list_and_details(changes.rows().len(), DETAIL_HEIGHT, 100);
                let rows = changes.selected().map_or(0, |entry| entry.rows.len());
                layout.chart_below_details(state, table_height(rows + 2));
            }
        }
        layout
    }

    /// In order of priority: groups, partitions, the chart, rebalances, the heatmap, members.
    fn overview(&mut self, state: &State) {
        let height = self.body.height;
        if height < 13 {
            if state.in_detail {
                (self.main, self.detail) = (Rect::ZERO, self.body);
            }
            return;
        }
        // The filter does not move the panes, so this counts from the whole view.
        let folded = match state.lists.fold.is_open || state.lists.fold.groups.is_empty() {
            true => 0,
            false => state.summary.abandoned.saturating_sub(1),
        };
        let groups = table_height(state.view.groups.len() - folded);
        let partitions = table_height(state.summary.most_partitions) + self.diagnosis_rows;
        let left_over = height.saturating_sub(groups.min(10) + partitions.min(11));
        let for_chart = if left_over < LOWEST_CHART {
            0
        } else {
            (height * 3 / 10).clamp(LOWEST_CHART, left_over)
        };
        let for_tables = height - for_chart;
        let groups = groups.min((for_tables / 2).max(for_tables.saturating_sub(partitions)));
        // The groups pane stands still as the selection moves; rows that this group does not need go to the chart.
        let rows = state.lists.partitions.rows().len();
        let own = table_height(rows.max(state.summary.most_partitions.min(6)));
        // The diagnosis ends with the cause, so it gets the rows that no partition needs.
        let width = inside(split_columns(self.body, 72, WIDE).0).width.into();
        let lines = (state.group()).map_or(0, |group| cells(diagnosis(state, group, width).len()));
        let table = cells(rows).saturating_add(TABLE_CHROME);
        let wanted = (own + self.diagnosis_rows).max(table.saturating_add(lines));
        let room = for_tables - groups;
        let partitions = if for_chart == 0 {
            room
        } else {
            wanted.min(room)
        };
        self.diagnosis_rows =
            (self.diagnosis_rows).max(lines.min(partitions.saturating_sub(table)));

        let (main, rest) = split_rows(self.body, groups);
        let (middle, bottom) = split_rows(rest, partitions);
        self.main = main;
        (self.detail, self.side) = split_columns(middle, 72, WIDE);
        (self.chart, self.rebalances) = split_columns(
            bottom,
            if bottom.width >= WIDE { 72 } else { 56 },
            TWO_ABREAST,
        );
        let heatmap = own.min(bottom.height / 2);
        if let Some(group) = state.group().filter(|_| self.side.is_empty()) {
            let members = cells(group.members.len().clamp(1, 1_000)) + TABLE_CHROME;
            let rebalances = table_height(group.rebalances.try_into().unwrap_or(usize::MAX));
            if members + rebalances <= bottom.height {
                (self.rebalances, self.side) = split_rows(self.rebalances, bottom.height - members);
            }
        }
        if bottom.height >= 20 {
            (self.chart, self.heatmap) = split_rows(self.chart, bottom.height - heatmap);
        }
    }

    fn history(&mut self, state: &State) {
        let height = self.body.height;
        let heatmap = table_height(state.lists.partitions.rows().len()).min(height * 3 / 5);
        (self.main, self.heatmap) = split_rows(self.body, height - heatmap);
    }

    fn list_and_details(&mut self, rows: usize, detail_height: u16, detail_percent: u32) {
        let height = self.body.height;
        if height >= 14 {
            let main = table_height(rows).clamp(
                height / 4,
                (height / 2).max(height.saturating_sub(detail_height)),
            );
            let (main, rest) = split_rows(self.body, main);
            self.main = main;
            (self.detail, self.side) = split_columns(rest, detail_percent, TWO_ABREAST);
        }
    }

    /// Gives the rows that the details do not need to the lag of the group that they concern.
    fn chart_below_details(&mut self, state: &State, detail_height: u16) {
        if self.detail.height >= detail_height + LOWEST_CHART && state.charted_group().is_some() {
            (self.detail, self.chart) = split_rows(self.detail, detail_height);
        }
    }

    fn records(&mut self) {
        (self.main, self.detail) = match self.body.width >= WIDE {
            true => split_columns(self.body, 58, WIDE),
            false => split_rows(self.body, (self.body.height * 2 / 5).max(TABLE_CHROME + 2)),
        };
    }

    /// The lists on screen, each with the area of its rows.
    pub fn lists(&self, state: &State) -> Vec<(Pane, Rect)> {
        let rows = |pane: Rect| below(inside(pane), 1);
        match state.tab {
            _ if state.viewer.is_some() => vec![(Pane::Records, rows(self.main))],
            Tab::Groups => vec![
                (Pane::Groups, rows(self.main)),
                (
                    Pane::Partitions,
                    below(rows(self.detail), self.diagnosis_rows),
                ),
            ],
            Tab::Topics => vec![
                (Pane::Topics, rows(self.main)),
                (Pane::TopicPartitions, rows(self.detail)),
            ],
            Tab::Heatmap => vec![(Pane::Partitions, rows(self.heatmap))],
            Tab::Members | Tab::Rebalances | Tab::Journal | Tab::Incidents => {
                vec![(state.pane(), rows(self.main))]
            }
        }
    }

    /// A dialog of at most this size, a little above the middle.
    pub fn dialog(&self, width: u16, height: u16) -> Rect {
        let (width, height) = (width.min(self.body.width), height.min(self.body.height));
        let x = self.body.x + (self.body.width - width) / 2;
        Rect::new(
            x,
            self.body.y + (self.body.height - height) / 3,
            width,
            height,
        )
    }

    /// A dialog that grows downwards from step to step, so that its first rows stay where they are.
    pub fn change_dialog(&self, width: u16, height: u16) -> Rect {
        let area = self.dialog(width, height);
        Rect {
            y: self.body.y + (self.body.height / 8).min(self.body.height - area.height),
            ..area
        }
    }
}
