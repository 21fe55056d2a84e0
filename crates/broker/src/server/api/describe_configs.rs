//! DescribeConfigs, for topics and for the broker.

use std::collections::HashSet;

use lagtop_common::{wire, wire::messages::*};

use super::{
    Call, Outcome,
    call::{code, invalid_request, message},
};
use crate::{
    engine,
    engine::{ConfigSource, Engine, Settings},
    server::connection::Hangup,
};

pub const TOPIC: i8 = 2;
const BROKER: i8 = 4;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let mut request: DescribeConfigsRequestData = call.request()?;
    let mut seen = HashSet::new();
    (request.resources)
        .retain(|resource| seen.insert((resource.resource_type, resource.resource_name.clone())));
    let mut tab = call.tab();
    let describe_one = |resource: DescribeConfigsResource| {
        let configs = describe(call.engine, &resource);
        let entries = configs.as_deref().unwrap_or_default();
        let text = entries
            .iter()
            .flat_map(|it| it.value.iter().chain([&it.name]));
        tab.charge::<DescribeConfigsResourceResult>(
            1 + entries.len(),
            text.map(|it| it.len()).sum(),
        )?;
        Ok(DescribeConfigsResult::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(code(&configs))
            .with_error_message(message(&configs))
            .with_configs(configs.unwrap_or_default()))
    };
    let results = request
        .resources
        .into_iter()
        .map(describe_one)
        .collect::<Result<_, Hangup>>()?;
    call.reply(&DescribeConfigsResponseData::default().with_results(results))
}

fn describe(
    engine: &Engine,
    resource: &DescribeConfigsResource,
) -> Result<Vec<DescribeConfigsResourceResult>, engine::Error> {
    let keys = resource.configuration_keys.as_deref().unwrap_or_default();
    let entry = |name: &str, value: &str, source| {
        (keys.is_empty() || keys.iter().any(|key| key.as_str() == name)).then(|| {
            DescribeConfigsResourceResult::default()
                .with_name(wire::string(name))
                .with_value(Some(wire::string(value)))
                .with_config_source(source_id(source))
                .with_read_only(resource.resource_type == BROKER)
                .with_documentation(None)
        })
    };
    match (resource.resource_type, resource.resource_name.as_str()) {
        (TOPIC, name) => {
            let topic = engine.validly_named_topic(name)?;
            let configs = topic.config.describe(engine.settings());
            Ok(configs
                .filter_map(|(name, value, source)| entry(name, value, source))
                .collect())
        }
        // The defaults that were set for all brokers at run time: there are none.
        (BROKER, "") => Ok(Vec::new()),
        (BROKER, id) if id == crate::server::NODE_ID.to_string() => {
            let settings = engine
                .settings()
                .describe()
                .into_iter()
                .zip(Settings::default().describe());
            let entries = settings.filter_map(|((name, value), (_, default))| {
                let source = if value == default {
                    ConfigSource::Default
                } else {
                    ConfigSource::Engine
                };
                entry(name, &value, source)
            });
            Ok(entries.collect())
        }
        _ => Err(invalid_request("only topics and this broker have configs")),
    }
}

pub fn source_id(source: ConfigSource) -> i8 {
    match source {
        ConfigSource::Topic => 1,
        ConfigSource::Engine => 4,
        ConfigSource::Default => 5,
    }
}
