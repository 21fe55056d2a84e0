//! Stand-ins that the tests of several modules share. None of this is compiled into the product.

pub mod cluster;
pub mod traffic;
pub mod watch;
