// A route of one's own would be handed the encoder, and could pass padding off as data.
use mpi_datatype::__private::{Decoder, Encoder, SerdeField, Step};

struct Unsealed;

unsafe impl SerdeField for Unsealed {
    fn encode(&self, _: &mut Encoder<'_>) -> Step<()> {
        Ok(())
    }

    fn decode(_: &mut Decoder<'_>) -> Step<Self> {
        Ok(Self)
    }
}

type Seal = mpi_datatype::__private::Seal;

fn main() {}
