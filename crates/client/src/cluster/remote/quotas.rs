//! DescribeClientQuotas. Any broker knows them all.

use lagtop_common::{
    model::Unknown,
    wire,
    wire::{
        ApiKey, ErrorCode,
        messages::{DescribeClientQuotasRequestData, describe_client_quotas_response::EntryData},
    },
};

use super::{Remote, miss::Miss, net::Broker};
use crate::cluster::{ClusterError, FetchQuota, QuotaName};

impl Remote {
    pub(super) async fn describe_fetch_quotas(
        &self,
    ) -> Result<Result<Vec<FetchQuota>, Unknown>, ClusterError> {
        self.first_answer(|broker| async move { describe(&broker).await })
            .await
    }
}

async fn describe(broker: &Broker) -> Result<Result<Vec<FetchQuota>, Unknown>, Miss> {
    let mut lease = broker.lease().await?;
    if !lease.supports(ApiKey::DescribeClientQuotas, 0) {
        let why = format!(
            "{} does not describe quotas, which came with Kafka 2.6",
            broker.name()
        );
        return Ok(Err(Unknown::Unavailable(why.into())));
    }
    // A filter without components matches every entity.
    let request = DescribeClientQuotasRequestData::default();
    let reply = lease.ask(&request).await?;
    let entries = reply.entries.iter().flatten();
    Ok(match wire::check(reply.error_code) {
        Ok(()) => Ok(entries.filter_map(fetch_quota).collect()),
        Err(ErrorCode::ClusterAuthorizationFailed) => {
            Err(Unknown::Denied("DescribeConfigs on the cluster".into()))
        }
        Err(other) => Err(Miss::from(other).why),
    })
}

fn fetch_quota(entry: &EntryData) -> Option<FetchQuota> {
    let mut values = entry.values.iter();
    let rate = values.find(|value| value.key.as_str() == "consumer_byte_rate")?;
    let name_of = |entity_type: &str| {
        let mut parts = entry.entity.iter();
        let part = parts.find(|part| part.entity_type.as_str() == entity_type)?;
        let name = part.entity_name.as_ref().map(ToString::to_string);
        Some(name.map_or(QuotaName::Default, QuotaName::Named))
    };
    (rate.value.is_finite() && rate.value > 0.0).then(|| FetchQuota {
        user: name_of("user"),
        client_id: name_of("client-id"),
        bytes_per_second: rate.value,
    })
}
