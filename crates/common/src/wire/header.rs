//! Request and response headers, and whole frames made of a header and a body.

use bytes::{Bytes, BytesMut};
use kacrab_protocol::version::{request_header_version, response_header_version};

use super::{
    ApiKey, KafkaString, Message, Request, WireError,
    frame::write_frame,
    messages::{RequestHeaderData, ResponseHeaderData},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    pub key: ApiKey,
    pub version: i16,
    pub correlation_id: i32,
    /// Blank when the client sent none.
    pub client_id: KafkaString,
}

impl RequestHeader {
    /// Takes the header off the front of a frame, leaving the body. A version too new for the codec
    /// still yields a header, so that it can be refused in words.
    pub fn decode(frame: &mut Bytes) -> Result<Self, WireError> {
        let fixed = RequestHeaderData::read(&mut frame.clone(), 1)?;
        let (key, version) = (fixed.request_api_key, fixed.request_api_version);
        let header = RequestHeaderData::read(frame, request_header_version(key, version))?;
        Ok(Self {
            key: ApiKey::from_i16(key).ok_or(WireError::UnknownApi(key))?,
            version,
            correlation_id: header.correlation_id,
            client_id: header.client_id.unwrap_or_default(),
        })
    }

    /// Appends the header of the response to this request, without a length prefix.
    pub fn encode_response_header(&self, buffer: &mut BytesMut) -> Result<(), WireError> {
        let header = ResponseHeaderData::default().with_correlation_id(self.correlation_id);
        let version = response_header_version(self.key as i16, self.version);
        Ok(header.write(buffer, version)?)
    }
}

/// Appends one whole request frame.
pub fn encode_request<R: Request>(
    buffer: &mut BytesMut,
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &KafkaString,
) -> Result<(), WireError> {
    let header = RequestHeaderData::default()
        .with_request_api_key(R::KEY as i16)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id.clone()));
    write_frame(buffer, |buffer| {
        header.write(buffer, request_header_version(R::KEY as i16, version))?;
        request.encode(buffer, version)
    })
}

/// Appends one whole frame that answers `request`, at the request's version.
pub fn encode_response(
    buffer: &mut BytesMut,
    request: &RequestHeader,
    response: &impl Message,
) -> Result<(), WireError> {
    write_frame(buffer, |buffer| {
        request.encode_response_header(buffer)?;
        response.encode(buffer, request.version)
    })
}

/// Reads a response frame that came without its length prefix. The caller has matched the
/// correlation id, which is the frame's first four bytes.
pub fn decode_response<R: Request>(
    mut frame: Bytes,
    version: i16,
) -> Result<R::Response, WireError> {
    ResponseHeaderData::read(&mut frame, response_header_version(R::KEY as i16, version))?;
    R::Response::decode(&mut frame, version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{messages::*, string};

    #[test]
    fn a_request_and_its_response_cross_the_wire_at_plain_and_flexible_versions() {
        for version in [1, 4] {
            let request = HeartbeatRequestData::default().with_group_id(string("billing"));
            let mut buffer = BytesMut::new();
            encode_request(&mut buffer, &request, version, 7, &string("me")).unwrap();
            let mut frame = buffer.split().freeze().split_off(4);
            let header = RequestHeader::decode(&mut frame).unwrap();
            assert_eq!((header.key, header.correlation_id), (ApiKey::Heartbeat, 7));
            assert_eq!(
                HeartbeatRequestData::decode(&mut frame, version).unwrap(),
                request
            );

            let response = HeartbeatResponseData::default().with_error_code(27);
            encode_response(&mut buffer, &header, &response).unwrap();
            let frame = buffer.freeze().split_off(4);
            assert_eq!(
                decode_response::<HeartbeatRequestData>(frame, version).unwrap(),
                response
            );
        }
    }
}
