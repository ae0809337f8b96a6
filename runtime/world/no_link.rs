//! Stands in for the link between ranks in a build without MPI, where there is never one.

use std::sync::Mutex;

pub(super) enum Link {}

impl Link {
    pub fn open(_is_launched: bool) -> Option<(&'static Mutex<Link>, usize, usize)> {
        let ranks =
            ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().find_map(|name| std::env::var(name).ok());
        if let Some(ranks) = ranks.filter(|ranks| ranks != "1") {
            eprintln!(
                "fieldloom: this is one of {ranks} processes, and each works on the whole grid; to split it, build with \
                 the feature `mpi`"
            );
        }
        None
    }

    pub fn enter(&self) {
        match *self {}
    }

    pub fn send(&mut self, _to: usize, _bytes: Vec<u8>) {
        match *self {}
    }

    pub fn poll(&mut self, _arrived: &mut Vec<(usize, Vec<u8>)>) -> bool {
        match *self {}
    }
}
