//! AlterConfigs: replaces all of a topic's configs.

use lagtop_common::wire::messages::{alter_configs_request::*, alter_configs_response::*};

use super::{
    Call, Outcome,
    call::{code, invalid_request, message},
    describe_configs::TOPIC,
};
use crate::{engine, engine::Engine};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: AlterConfigsRequestData = call.request()?;
    let alter_all = move |engine: &Engine| {
        let alter_one = |resource: &AlterConfigsResource| {
            let configs = (resource.configs.iter()).filter_map(|config| {
                Some((config.name.to_string(), config.value.as_ref()?.to_string()))
            });
            let altered = check_is_topic(resource.resource_type).and_then(|()| {
                engine.configure_topic(
                    resource.resource_name.as_str(),
                    request.validate_only,
                    |_| Ok(configs.collect()),
                )
            });
            AlterConfigsResourceResponse::default()
                .with_resource_type(resource.resource_type)
                .with_resource_name(resource.resource_name.clone())
                .with_error_code(code(&altered))
                .with_error_message(message(&altered))
        };
        request.resources.iter().map(alter_one).collect()
    };
    let responses = call.syncing(alter_all).await?;
    call.reply(&AlterConfigsResponseData::default().with_responses(responses))
}

pub fn check_is_topic(resource_type: i8) -> Result<(), engine::Error> {
    match resource_type {
        TOPIC => Ok(()),
        _ => Err(invalid_request(
            "only topics can be altered; the engine's settings are in config.toml",
        )),
    }
}
