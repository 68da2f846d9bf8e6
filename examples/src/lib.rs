//! Two operators, written as for a real cluster. Nothing in them knows of towtank: the tests beside them do.

pub mod database;
pub mod site;
