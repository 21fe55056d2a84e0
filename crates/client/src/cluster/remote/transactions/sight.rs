//! Whether this user may describe every transactional id. ListTransactions omits the others in silence.
//!
//! Ids that match the same ACLs get the same answer. So one id is tried for each ACL's pattern, and one
//! that matches none. Any broker will do: it checks the right before it says that it is not the coordinator.

use lagtop_common::{
    model::Unknown,
    wire,
    wire::{
        ApiKey, ErrorCode, KafkaString,
        messages::{DescribeAclsRequestData, DescribeTransactionsRequestData},
    },
};

use super::lease_for;
use crate::cluster::remote::{Remote, miss::Miss, net::Broker};

const TRANSACTIONAL_ID: i8 = 5;
const ANY: i8 = 1;
const PREFIXED: i8 = 4;
const IDS_PER_REQUEST: usize = 1_000;

impl Remote {
    pub(super) async fn sees_every_id(&self) -> Result<(), Unknown> {
        let answer = self.first_answer(|broker| async move { missing_right(&broker).await });
        match answer.await {
            Ok(None) => Ok(()),
            Ok(Some(right)) => Err(Unknown::Denied(right.into())),
            Err(error) => Err(Unknown::Unavailable(error.to_string().into())),
        }
    }
}

async fn missing_right(broker: &Broker) -> Result<Option<&'static str>, Miss> {
    let mut lease = lease_for(broker, ApiKey::DescribeTransactions).await?;
    let unused = format!("lagtop-probe-{:016x}", fastrand::u64(..));
    let (mut ids, mut missing) = (vec![wire::string(&unused)], None);
    if lease.supports(ApiKey::DescribeAcls, 1) {
        let request = DescribeAclsRequestData::default()
            .with_resource_type_filter(TRANSACTIONAL_ID)
            .with_resource_name_filter(None)
            .with_pattern_type_filter(ANY)
            .with_principal_filter(None)
            .with_host_filter(None)
            .with_operation(ANY)
            .with_permission_type(ANY);
        let reply = lease.ask(&request).await?;
        match wire::check(reply.error_code) {
            Ok(()) | Err(ErrorCode::SecurityDisabled) => {}
            Err(ErrorCode::ClusterAuthorizationFailed) => missing = Some("Describe on the cluster"),
            Err(other) => return Err(other.into()),
        }
        ids.extend(reply.resources.into_iter().map(|it| match it.pattern_type {
            PREFIXED => KafkaString::from(format!("{}{unused}", it.resource_name)),
            _ => it.resource_name,
        }));
    }
    for ids in ids.chunks(IDS_PER_REQUEST) {
        let request = DescribeTransactionsRequestData::default().with_transactional_ids(ids.into());
        let states = lease.ask(&request).await?.transaction_states;
        let denied = ErrorCode::TransactionalIdAuthorizationFailed.code();
        if states.iter().any(|it| it.error_code == denied) {
            return Ok(Some("Describe on every transactional id"));
        } else if states.len() < ids.len() {
            return Err(Miss::left_out());
        }
    }
    Ok(missing)
}
