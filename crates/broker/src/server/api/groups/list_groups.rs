//! ListGroups: every group, or those of the given states and types.

use lagtop_common::wire::{
    KafkaString,
    messages::{ListGroupsRequestData, ListGroupsResponseData, ListedGroup},
    string,
};

use crate::server::api::{Call, Outcome};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: ListGroupsRequestData = call.request()?;
    let (states, types) = (
        Filter::new(&request.states_filter),
        Filter::new(&request.types_filter),
    );
    let (mut groups, mut tab) = (call.engine.groups().list(), call.tab());
    groups.retain(|it| states.passes(it.state.label()) && types.passes(it.group_type));
    let text = groups.iter().map(|it| it.id.len() + it.protocol_type.len());
    tab.charge::<ListedGroup>(groups.len(), text.sum())?;
    let groups = groups.into_iter().map(|group| {
        ListedGroup::default()
            .with_group_id(string(&group.id))
            .with_protocol_type(group.protocol_type.into())
            .with_group_state(string(group.state.label()))
            .with_group_type(KafkaString::from_static(group.group_type))
    });
    call.reply(&ListGroupsResponseData::default().with_groups(groups.collect()))
}

/// Blind to case. An empty one passes everything.
struct Filter(std::collections::HashSet<String>);

impl Filter {
    fn new(names: &[KafkaString]) -> Self {
        Self(
            names
                .iter()
                .map(|it| it.as_str().trim().to_lowercase())
                .collect(),
        )
    }

    fn passes(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.contains(&name.to_lowercase())
    }
}
