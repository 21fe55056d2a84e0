//! The records of a small web shop.

use fastrand::Rng;
use serde::Deserialize;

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
    /// One JSON object. Formatted by hand, which keeps an unoptimised build quick to start.
    pub(super) fn make(self, customer: &str, random: &mut Rng) -> String {
        let (product, price) = pick(&PRODUCTS, random);
        let quantity = random.u32(1..=3);
        let (id, cents) = (random.u32(..), price * quantity);
        match self {
            Self::Order => format!(
                r#"{{"order":"ord_{id:08x}","customer":"{customer}","items":[{{"sku":"{product}","quantity":{quantity}}}],"total_cents":{cents},"ship_to":"{}"}}"#,
                pick(&["DE", "FR", "NL", "ES", "SE"], random),
            ),
            Self::Payment => payment(
                id,
                customer,
                &cents.to_string(),
                pick(&["card", "card", "wallet", "transfer"], random),
            ),
            Self::PageView => format!(
                r#"{{"customer":"{customer}","path":"/shop/{product}","referrer":"{}","load_ms":{}}}"#,
                pick(&["search", "newsletter", "direct"], random),
                random.u32(40..900),
            ),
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

fn payment(id: u32, customer: &str, amount: &str, method: &str) -> String {
    format!(
        r#"{{"payment":"pay_{id:08x}","customer":"{customer}","amount_cents":{amount},"currency":"EUR","method":"{method}"}}"#
    )
}

/// Valid JSON, with text where its reader expects a number.
pub(super) fn poison(customer: &str, random: &mut Rng) -> String {
    payment(random.u32(..), customer, r#""14,90 €""#, "voucher")
}

/// What billing does with a record.
pub(super) fn amount_of_payment(value: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Payment {
        amount_cents: u64,
    }
    let payment: Payment = serde_json::from_slice(value).ok()?;
    Some(payment.amount_cents)
}
