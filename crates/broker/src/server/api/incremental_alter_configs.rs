//! IncrementalAlterConfigs: changes some of a topic's configs.

use std::collections::BTreeMap;

use lagtop_common::wire::messages::{
    incremental_alter_configs_request::*, incremental_alter_configs_response::*,
};

use super::{
    Call, Outcome,
    alter_configs::check_is_topic,
    call::{code, invalid_request, message},
};
use crate::{
    engine,
    engine::{Engine, Topic},
};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;
/// The one list among the configs that the engine acts on.
const CLEANUP_POLICY: &str = "cleanup.policy";

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: IncrementalAlterConfigsRequestData = call.request()?;
    let alter_all = move |engine: &Engine| {
        let alter_one = |resource: &AlterConfigsResource| {
            let change = |topic: &Topic| apply(engine, topic, &resource.configs);
            let altered = check_is_topic(resource.resource_type).and_then(|()| {
                engine.configure_topic(
                    resource.resource_name.as_str(),
                    request.validate_only,
                    change,
                )
            });
            AlterConfigsResourceResponse {
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
                error_code: code(&altered),
                error_message: message(&altered),
                ..Default::default()
            }
        };
        request.resources.iter().map(alter_one).collect()
    };
    let responses = call.syncing(alter_all).await?;
    call.reply(&IncrementalAlterConfigsResponseData::default().with_responses(responses))
}

fn apply(
    engine: &Engine,
    topic: &Topic,
    changes: &[AlterableConfig],
) -> Result<BTreeMap<String, String>, engine::Error> {
    let mut configs = topic.config.overrides.clone();
    for change in changes {
        let name = change.name.as_str();
        match (change.config_operation, &change.value) {
            (DELETE, _) => configs.remove(name),
            (SET, Some(value)) => configs.insert(name.into(), value.to_string()),
            (operation @ (APPEND | SUBTRACT), Some(value)) if name == CLEANUP_POLICY => {
                let mut described = topic.config.describe(engine.settings());
                let present = described
                    .find(|(known, ..)| *known == name)
                    .map_or("", |(_, value, _)| value);
                let given: Vec<_> = value.as_str().split(',').map(str::trim).collect();
                let mut items: Vec<_> = present
                    .split(',')
                    .map(str::trim)
                    .filter(|item| !given.contains(item))
                    .collect();
                if operation == APPEND {
                    items.extend(given);
                }
                configs.insert(name.into(), items.join(","))
            }
            _ => {
                return Err(invalid_request(
                    "a change needs a value, and only cleanup.policy is a list",
                ));
            }
        };
    }
    Ok(configs)
}
