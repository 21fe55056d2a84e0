//! A librdkafka consumer that cannot hang a test.

use std::{ops::Deref, sync::mpsc, thread, time::Duration};

use rdkafka::{ClientConfig, config::FromClientConfig, consumer::BaseConsumer, error::KafkaResult};

const CLOSING_TIME: Duration = Duration::from_secs(20);

/// librdkafka can deadlock while it closes, after it has left a KIP-848 group. Such a consumer is left behind.
pub struct Closable(Option<BaseConsumer>);

impl FromClientConfig for Closable {
    fn from_config(config: &ClientConfig) -> KafkaResult<Self> {
        config.create().map(Some).map(Self)
    }
}

impl Deref for Closable {
    type Target = BaseConsumer;

    fn deref(&self) -> &BaseConsumer {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Closable {
    fn drop(&mut self) {
        let (consumer, (closed, closing)) = (self.0.take(), mpsc::channel::<()>());
        thread::spawn(move || drop((consumer, closed)));
        let _ = closing.recv_timeout(CLOSING_TIME);
    }
}
