//! Pictures and tables that know nothing of the dashboard's state.

pub mod canvas;
pub mod chart;
pub mod figures;
pub mod heat;
pub mod offset_bar;
pub mod table;
pub mod text;
pub mod window;
