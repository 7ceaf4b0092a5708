package dev.tagma.internal.usig.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.testing.FuzzTestBase;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/**
 * Fuzzes the requests to a trusted counter and its answers. Any input must be refused with an
 * {@link IOException}, or begin with the only encoding of the message that was read.
 */
class CounterProtocolFuzzTest extends FuzzTestBase {
  /** Reads one message, and returns its encoding. */
  private interface RoundTrip {
    byte[] apply(DataInputStream in) throws IOException;
  }

  @Override
  protected List<byte[]> samples() {
    return List.of(
        CounterRequest.create(7, new byte[CounterRequest.FIELD_BYTES]).encode(),
        CounterAnswer.failure(CounterAnswer.Status.REFUSED, "a reason").encode(new byte[0]));
  }

  @Override
  protected void check(byte[] input) throws IOException {
    checkRoundTrip(input, in -> CounterRequest.read(in).encode());
    checkRoundTrip(input, in -> CounterAnswer.read(in).encode(new byte[0]));
  }

  private static void checkRoundTrip(byte[] input, RoundTrip roundTrip) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(input));
    byte[] encoded;
    try {
      encoded = roundTrip.apply(in);
    } catch (IOException refused) {
      return;
    }
    assertThat(encoded).isEqualTo(Arrays.copyOf(input, input.length - in.available()));
  }
}
