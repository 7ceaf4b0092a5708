package dev.tagma.internal.protocol;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Envelope;
import java.util.List;

/** What a slot holds: clients' envelopes, with the primary's time and a seed. */
public final class Batch implements Encodable {
  public static final int SEED_BYTES = 16;

  /** Fills a slot that a view change leaves empty. Every replica has it. */
  public static final Batch NULL = new Batch(0, Bytes.of(new byte[SEED_BYTES]), List.of());

  private final long time;
  private final Bytes seed;
  private final List<Envelope> envelopes;
  private final int size;
  private final Digest digest;

  public Batch(long time, Bytes seed, List<Envelope> envelopes) {
    this.time = time;
    this.seed = seed;
    this.envelopes = List.copyOf(envelopes);
    size = envelopes.stream().mapToInt(Envelope::size).sum();
    // The signatures are covered too, so that a digest names one batch, valid or not.
    Encoder whole = new Encoder().number(time).raw(seed);
    envelopes.forEach(envelope -> whole.value(envelope.digest()).raw(envelope.signature()));
    digest = Digest.of(whole);
  }

  /** Reads a batch and checks its limits, but not its signatures. */
  public static Batch read(Decoder in) {
    Batch batch =
        new Batch(in.number(), in.raw(SEED_BYTES), in.list(Limits.BATCH_ENVELOPES, Envelope::read));
    MalformedException.require(batch.size <= Limits.BATCH_BYTES, "a batch is too large");
    return batch;
  }

  /** Reads no more of a batch than its time. */
  public static long readTime(Decoder in) {
    return in.number();
  }

  /** Returns the primary's time, in milliseconds since 1970. */
  public long time() {
    return time;
  }

  public Bytes seed() {
    return seed;
  }

  public List<Envelope> envelopes() {
    return envelopes;
  }

  public boolean hasCommitHint() {
    return envelopes.stream().anyMatch(envelope -> envelope.header().commitHint());
  }

  /** Returns the sum of its envelopes' sizes. */
  public int size() {
    return size;
  }

  public Digest digest() {
    return digest;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(time).raw(seed).list(envelopes);
  }
}
