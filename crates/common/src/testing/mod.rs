//! Stand-ins that the tests of several modules share. None of this is compiled into the product.

pub mod damage;
pub mod disk;
pub mod relay;
pub mod waiting;
