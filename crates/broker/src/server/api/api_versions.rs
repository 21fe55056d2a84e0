//! ApiVersions: what is served.

use lagtop_common::wire::{ApiKey, ErrorCode, RequestHeader, messages::*};

use super::{Api, Call, Outcome, Reply};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let _: ApiVersionsRequestData = call.request()?;
    call.reply(&ApiVersionsResponseData::default().with_api_keys(super::all().map(range).collect()))
}

/// Answers a version that is too new in version 0, which every client can read, so that it tries again.
pub fn refuse(header: RequestHeader) -> Outcome {
    let own = super::all().filter(|api| api.key == ApiKey::ApiVersions);
    let response = ApiVersionsResponseData::default()
        .with_error_code(ErrorCode::UnsupportedVersion.code())
        .with_api_keys(own.map(range).collect());
    Reply::encode(
        &RequestHeader {
            version: 0,
            ..header
        },
        &response,
    )
}

fn range(api: &Api) -> ApiVersion {
    ApiVersion::default()
        .with_api_key(api.key as i16)
        .with_min_version(*api.versions.start())
        .with_max_version(*api.versions.end())
}
