//! `init --root` on the files of each distribution. Whatever it prints must pass `explain`.

mod balancers;
mod distributions;
mod instances;
mod node;
mod placement;
mod printed;
mod weights;
