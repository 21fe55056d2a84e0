//! The records of a small web shop.

use async_trait::async_trait;
use bytes::Bytes;
use fastrand::Rng;
use lagtop_client::cluster::{Registry, RegistryError};
use prost_reflect::prost::encoding::encode_varint;
use serde_json::json;

/// The id of the payments' Avro schema.
const PAYMENT_SCHEMA: u8 = 7;
/// Its next version, in which the amount may be left out.
const VOUCHER_SCHEMA: u8 = 8;
const METHODS: [&str; 4] = ["card", "wallet", "transfer", "voucher"];

#[derive(Clone, Copy, Debug)]
pub(super) enum Payload {
    Order,
    Payment,
    PageView,
}

const PRODUCTS: [(&str, u32); 6] = [
    ("espresso-beans", 1_490),
    ("paper-filters", 450),
    ("hand-grinder", 6_900),
    ("milk-jug", 1_850),
    ("kettle", 4_995),
    ("travel-mug", 2_200),
];

impl Payload {
    /// Payments are Avro, and the rest JSON. Written by hand, which keeps an unoptimised build quick to start.
    pub(super) fn make(self, customer: &str, random: &mut Rng) -> Vec<u8> {
        let (product, price) = pick(&PRODUCTS, random);
        let quantity = random.u32(1..=3);
        let (id, cents) = (random.u32(..), price * quantity);
        match self {
            Self::Order => format!(
                r#"{{"order":"ord_{id:08x}","customer":"{customer}","items":[{{"sku":"{product}","quantity":{quantity}}}],"total_cents":{cents},"ship_to":"{}"}}"#,
                pick(&["DE", "FR", "NL", "ES", "SE"], random),
            ).into(),
            Self::Payment => {
                let method = pick(&[0, 0, 1, 2], random);
                payment(PAYMENT_SCHEMA, id, customer, &number(cents.into()), method)
            }
            Self::PageView => format!(
                r#"{{"customer":"{customer}","path":"/shop/{product}","referrer":"{}","load_ms":{}}}"#,
                pick(&["search", "newsletter", "direct"], random),
                random.u32(40..900),
            ).into(),
        }
    }

    /// The service that sends it.
    pub(super) fn source(self) -> &'static str {
        match self {
            Self::Order => "shop-api",
            Self::Payment => "payment-gateway",
            Self::PageView => "web-edge",
        }
    }
}

fn pick<T: Copy>(choices: &[T], random: &mut Rng) -> T {
    choices[random.usize(..choices.len())]
}

fn number(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(number << 1, &mut bytes);
    bytes
}

fn text(text: &str) -> Vec<u8> {
    [&number(text.len() as u64), text.as_bytes()].concat()
}

fn framing(schema: u8) -> [u8; 5] {
    [0, 0, 0, 0, schema]
}

fn payment(schema: u8, id: u32, customer: &str, amount: &[u8], method: u64) -> Vec<u8> {
    let (id, customer) = (text(&format!("pay_{id:08x}")), text(customer));
    [
        &framing(schema)[..],
        &id,
        &customer,
        amount,
        &text("EUR"),
        &number(method),
    ]
    .concat()
}

/// From a new producer, which wrote text where its own schema has an optional number.
pub(super) fn poison(customer: &str, random: &mut Rng) -> Vec<u8> {
    payment(
        VOUCHER_SCHEMA,
        random.u32(..),
        customer,
        &text("14,90 €"),
        3,
    )
}

/// Billing was built for one schema.
pub(super) fn can_be_billed(value: &[u8]) -> bool {
    value.starts_with(&framing(PAYMENT_SCHEMA))
}

/// The shop's schema registry.
pub struct Schemas;

#[async_trait]
impl Registry for Schemas {
    async fn get(&self, path: &str) -> Result<Option<Bytes>, RegistryError> {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        let amount = match path.strip_prefix("/schemas/ids/").map(str::parse) {
            Some(Ok(PAYMENT_SCHEMA)) => json!("long"),
            Some(Ok(VOUCHER_SCHEMA)) => json!(["null", "long"]),
            _ => return Ok(None),
        };
        let schema = json!({"type": "record", "name": "shop.Payment", "fields": [
            {"name": "payment", "type": "string"},
            {"name": "customer", "type": "string"},
            {"name": "amount_cents", "type": amount},
            {"name": "currency", "type": "string"},
            {"name": "method", "type": {"type": "enum", "name": "Method", "symbols": METHODS}},
        ]});
        Ok(Some(
            json!({"schema": schema.to_string()}).to_string().into(),
        ))
    }
}
