//! DescribeCluster.

use lagtop_common::{
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{Call, Outcome};
use crate::server::NODE_ID;

const BROKERS: i8 = 1;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DescribeClusterRequestData = call.request()?;
    let response = DescribeClusterResponseData::default();
    if request.endpoint_type != BROKERS {
        return call.reply(&response.with_error_code(ErrorCode::MismatchedEndpointType.code()));
    }
    let broker = DescribeClusterBroker {
        broker_id: NODE_ID,
        host: wire::string(&call.broker.host),
        port: call.broker.port.into(),
        ..Default::default()
    };
    call.reply(&DescribeClusterResponseData {
        cluster_id: wire::string(call.engine.cluster_id()),
        controller_id: NODE_ID,
        brokers: vec![broker],
        ..response
    })
}
