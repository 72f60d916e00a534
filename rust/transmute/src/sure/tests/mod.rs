mod interpreter;
mod nests;
mod properties;
mod schedules;
