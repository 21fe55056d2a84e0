//! Stand-ins that the tests of several modules share. None of this is compiled into the product.

#[cfg(test)]
pub mod capture;
pub mod cluster;
pub mod traffic;
