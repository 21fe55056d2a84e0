//! Version negotiation: which version of each API to speak with one broker.

use std::{collections::HashMap, ops::RangeInclusive};

use kacrab_protocol::version::client_api_info;

use super::{ApiKey, messages::ApiVersionsResponseData};

/// The ranges that one broker advertised.
#[derive(Clone, Debug, Default)]
pub struct Versions(HashMap<i16, RangeInclusive<i16>>);

impl Versions {
    pub fn advertised(response: &ApiVersionsResponseData) -> Self {
        let ranges = response.api_keys.iter();
        Self(
            ranges
                .map(|api| (api.api_key, api.min_version..=api.max_version))
                .collect(),
        )
    }

    /// The newest version that the broker, the codec and the caller all know.
    pub fn pick(&self, key: ApiKey, wanted: RangeInclusive<i16>) -> Option<i16> {
        let broker = self.0.get(&(key as i16))?;
        let codec = client_api_info(key);
        let oldest = codec.min_version.max(*broker.start()).max(*wanted.start());
        let newest = codec.max_version.min(*broker.end()).min(*wanted.end());
        (oldest <= newest).then_some(newest)
    }
}
