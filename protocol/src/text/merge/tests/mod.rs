mod cases;
mod properties;
mod replay;
mod samples;
