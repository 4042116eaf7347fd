//! The API behind the VIP: a process that can be killed, frozen or bound elsewhere, and costs
//! next to nothing.

use std::fs;
use std::net::TcpListener;

use apicheck_lab::answer_as_api;
use apicheck_support::{Clients, Pair, Server, hold};

/// Serves on `address` with the certificate in `STEM.crt` and `STEM.key`.
pub fn serve(address: &str, stem: &str, is_ready: bool) -> ! {
    let read = |extension| fs::read_to_string(format!("{stem}.{extension}")).expect(stem);
    let pair = Pair {
        certificate: read("crt"),
        key: read("key"),
    };
    let listener = TcpListener::bind(address).expect(address);
    Server::https_on(listener, &pair, Clients::Any, move |request, stream| {
        answer_as_api(is_ready, request, stream);
    });
    hold()
}
