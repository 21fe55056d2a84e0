//! The client against mocks, against our own server and against Apache Kafka.

use crate::wire::{ApiKey, messages::ApiVersionsResponseData};

/// What a broker would advertise if it were old enough to stop at these versions.
pub fn capped(
    mut advertised: ApiVersionsResponseData,
    ceilings: &[(ApiKey, i16)],
) -> ApiVersionsResponseData {
    for api in &mut advertised.api_keys {
        let ceiling = ceilings.iter().find(|(key, _)| *key as i16 == api.api_key);
        api.max_version = api
            .max_version
            .min(ceiling.map_or(i16::MAX, |(_, version)| *version));
    }
    advertised
}
