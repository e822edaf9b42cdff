//! One round of messages between the ranks that hold values and those that take their stripes.

use std::mem;

use mpi::Rank;

use super::call::Call;
use super::convert::first_bytes;
use crate::base::error::Result;
use crate::base::memory::{Scratch, as_bytes};
use crate::base::tuning::Threshold;
use crate::engine::ffi::Comm;
use crate::engine::transfer::{COLLECTIVE_TAG, PENDING_SENDS, Payload, Pending};

/// The most that the threshold can ask for.
const LARGEST_WAVE: usize = 64 << 20;

/// Keeps its buffers from round to round.
#[derive(Default)]
pub(super) struct Shuffle {
    outgoing: Vec<u8>,
    incoming: Scratch,
}

/// What a rank sends to each rank, itself included, and does with what it receives. Both ends of
/// a message work out its length by themselves.
pub(super) trait Shares {
    fn len_to(&self, rank: usize) -> usize;
    fn len_from(&self, rank: usize) -> usize;
    fn pack(&mut self, rank: usize, bytes: &mut [u8]);
    fn unpack(&mut self, rank: usize, bytes: &[u8]);
}

struct Message {
    rank: usize,
    len: usize,
}

/// Messages that are under way together.
#[derive(Default)]
struct Wave {
    sends: Vec<Message>,
    receives: Vec<Message>,
    bytes_sent: usize,
}

impl Shuffle {
    /// All ranks call this, but each waits only for those that it has messages with.
    ///
    /// A rank may have a share for every other, so it sends them in waves of bounded size. In step
    /// `n` it sends to the rank `n` above it, and receives from the one `n` below. No rank waits in
    /// a step before it has sent in it, so the lowest unfinished step can always go on.
    pub(super) fn run(&mut self, call: &Call<'_>, shares: &mut impl Shares) -> Result<()> {
        let private = call.collective.private()?;
        let comm = private.comm(call.collective.permit());
        let own = comm.rank() as usize;
        let mut wave = Wave::default();
        for step in 1..comm.size() {
            let above = (own + step) % comm.size();
            let below = (own + comm.size() - step) % comm.size();
            let send = Message { rank: above, len: shares.len_to(above) };
            let receive = Message { rank: below, len: shares.len_from(below) };
            wave.bytes_sent += send.len;
            wave.sends.extend((send.len > 0).then_some(send));
            wave.receives.extend((receive.len > 0).then_some(receive));
            if wave.bytes_sent >= Threshold::StripeBytes.get().min(LARGEST_WAVE)
                || wave.sends.len() >= PENDING_SENDS
            {
                self.trade(comm, mem::take(&mut wave), shares)?;
            }
        }
        self.trade(comm, wave, shares)?;

        let kept = first_bytes(&mut self.outgoing, shares.len_to(own));
        if !kept.is_empty() {
            shares.pack(own, kept);
            shares.unpack(own, kept);
        }
        Ok(())
    }

    fn trade(&mut self, comm: Comm<'_>, wave: Wave, shares: &mut impl Shares) -> Result<()> {
        let peer = |message: &Message| comm.peer(Some(message.rank as Rank), COLLECTIVE_TAG);
        let mut room = first_bytes(&mut self.outgoing, wave.bytes_sent);
        let incoming = &mut self.incoming;
        mpi::request::scope(|scope| {
            let mut sending = Vec::new();
            for message in &wave.sends {
                let bytes = room.split_off_mut(..message.len).expect("the wave counts it");
                shares.pack(message.rank, bytes);
                let payload = Payload::Bytes(as_bytes(bytes));
                sending.push(Pending::send(scope, peer(message), payload, false)?);
            }
            for message in &wave.receives {
                if incoming.len() < message.len {
                    *incoming = Scratch::new(message.len);
                }
                let room = &mut incoming[..message.len];
                let (bytes, _) =
                    peer(message).wait(move |mut matched| matched.receive_bytes(room))?;
                shares.unpack(message.rank, bytes);
            }
            sending.iter_mut().try_for_each(|send| send.wait().map(drop))
        })
    }
}
