//! Offset files: written exactly as Kafka's tool reads them, and read as spreadsheets leave them.
