//! Ties each request type to its API key and its response type.

use std::time::Duration;

use bytes::{Bytes, BytesMut};

use super::{ApiKey, WireError, messages};

/// The body of a request or a response.
pub trait Message: Default + Send + Sync + Sized + 'static {
    fn decode(body: &mut Bytes, version: i16) -> Result<Self, WireError>;

    fn encode(&self, buffer: &mut BytesMut, version: i16) -> Result<(), WireError>;
}

pub trait Request: Message {
    const KEY: ApiKey;
    type Response: Message;

    /// How long the broker asks this client to hold its next request.
    fn throttle(_response: &Self::Response) -> Duration {
        Duration::ZERO
    }
}

macro_rules! message {
    ($name:ident) => {
        impl Message for messages::$name {
            fn decode(body: &mut Bytes, version: i16) -> Result<Self, WireError> {
                Ok(Self::read(body, version)?)
            }

            fn encode(&self, buffer: &mut BytesMut, version: i16) -> Result<(), WireError> {
                Ok(self.write(buffer, version)?)
            }
        }
    };
}

macro_rules! apis {
    ($($key:ident: $request:ident => $response:ident $(, $throttle:ident)?;)*) => {$(
        message!($request);
        message!($response);

        impl Request for messages::$request {
            const KEY: ApiKey = ApiKey::$key;
            type Response = messages::$response;

            $(fn throttle(response: &Self::Response) -> Duration {
                Duration::from_millis(response.$throttle.try_into().unwrap_or(0))
            })?
        }
    )*};
}

apis! {
    ApiVersions: ApiVersionsRequestData => ApiVersionsResponseData, throttle_time_ms;
    Metadata: MetadataRequestData => MetadataResponseData, throttle_time_ms;
    Produce: ProduceRequestData => ProduceResponseData, throttle_time_ms;
    Fetch: FetchRequestData => FetchResponseData, throttle_time_ms;
    ListOffsets: ListOffsetsRequestData => ListOffsetsResponseData, throttle_time_ms;
    InitProducerId: InitProducerIdRequestData => InitProducerIdResponseData, throttle_time_ms;
    FindCoordinator: FindCoordinatorRequestData => FindCoordinatorResponseData, throttle_time_ms;
    OffsetCommit: OffsetCommitRequestData => OffsetCommitResponseData, throttle_time_ms;
    OffsetFetch: OffsetFetchRequestData => OffsetFetchResponseData, throttle_time_ms;
    JoinGroup: JoinGroupRequestData => JoinGroupResponseData, throttle_time_ms;
    SyncGroup: SyncGroupRequestData => SyncGroupResponseData, throttle_time_ms;
    Heartbeat: HeartbeatRequestData => HeartbeatResponseData, throttle_time_ms;
    LeaveGroup: LeaveGroupRequestData => LeaveGroupResponseData, throttle_time_ms;
    ConsumerGroupHeartbeat: ConsumerGroupHeartbeatRequestData => ConsumerGroupHeartbeatResponseData, throttle_time_ms;
    ConsumerGroupDescribe: ConsumerGroupDescribeRequestData => ConsumerGroupDescribeResponseData, throttle_time_ms;
    DescribeGroups: DescribeGroupsRequestData => DescribeGroupsResponseData, throttle_time_ms;
    ListGroups: ListGroupsRequestData => ListGroupsResponseData, throttle_time_ms;
    DeleteGroups: DeleteGroupsRequestData => DeleteGroupsResponseData, throttle_time_ms;
    OffsetDelete: OffsetDeleteRequestData => OffsetDeleteResponseData, throttle_time_ms;
    CreateTopics: CreateTopicsRequestData => CreateTopicsResponseData, throttle_time_ms;
    DeleteTopics: DeleteTopicsRequestData => DeleteTopicsResponseData, throttle_time_ms;
    CreatePartitions: CreatePartitionsRequestData => CreatePartitionsResponseData, throttle_time_ms;
    DescribeConfigs: DescribeConfigsRequestData => DescribeConfigsResponseData, throttle_time_ms;
    AlterConfigs: AlterConfigsRequestData => AlterConfigsResponseData, throttle_time_ms;
    IncrementalAlterConfigs: IncrementalAlterConfigsRequestData => IncrementalAlterConfigsResponseData, throttle_time_ms;
    DeleteRecords: DeleteRecordsRequestData => DeleteRecordsResponseData, throttle_time_ms;
    OffsetForLeaderEpoch: OffsetForLeaderEpochRequestData => OffsetForLeaderEpochResponseData, throttle_time_ms;
    AddPartitionsToTxn: AddPartitionsToTxnRequestData => AddPartitionsToTxnResponseData, throttle_time_ms;
    AddOffsetsToTxn: AddOffsetsToTxnRequestData => AddOffsetsToTxnResponseData, throttle_time_ms;
    EndTxn: EndTxnRequestData => EndTxnResponseData, throttle_time_ms;
    TxnOffsetCommit: TxnOffsetCommitRequestData => TxnOffsetCommitResponseData, throttle_time_ms;
    DescribeProducers: DescribeProducersRequestData => DescribeProducersResponseData, throttle_time_ms;
    ListTransactions: ListTransactionsRequestData => ListTransactionsResponseData, throttle_time_ms;
    DescribeTransactions: DescribeTransactionsRequestData => DescribeTransactionsResponseData, throttle_time_ms;
    DescribeAcls: DescribeAclsRequestData => DescribeAclsResponseData, throttle_time_ms;
    DescribeClientQuotas: DescribeClientQuotasRequestData => DescribeClientQuotasResponseData, throttle_time_ms;
    WriteTxnMarkers: WriteTxnMarkersRequestData => WriteTxnMarkersResponseData;
    DescribeCluster: DescribeClusterRequestData => DescribeClusterResponseData, throttle_time_ms;
    DescribeLogDirs: DescribeLogDirsRequestData => DescribeLogDirsResponseData, throttle_time_ms;
    StreamsGroupDescribe: StreamsGroupDescribeRequestData => StreamsGroupDescribeResponseData, throttle_time_ms;
    ShareGroupDescribe: ShareGroupDescribeRequestData => ShareGroupDescribeResponseData, throttle_time_ms;
    DescribeShareGroupOffsets: DescribeShareGroupOffsetsRequestData => DescribeShareGroupOffsetsResponseData, throttle_time_ms;
    AlterShareGroupOffsets: AlterShareGroupOffsetsRequestData => AlterShareGroupOffsetsResponseData, throttle_time_ms;
    DescribeQuorum: DescribeQuorumRequestData => DescribeQuorumResponseData;
    SaslHandshake: SaslHandshakeRequestData => SaslHandshakeResponseData;
    SaslAuthenticate: SaslAuthenticateRequestData => SaslAuthenticateResponseData;
}

// Only to stage what lagtop then reads.
#[cfg(any(test, feature = "testing"))]
apis! {
    AlterClientQuotas: AlterClientQuotasRequestData => AlterClientQuotasResponseData;
    StreamsGroupHeartbeat: StreamsGroupHeartbeatRequestData => StreamsGroupHeartbeatResponseData;
}
