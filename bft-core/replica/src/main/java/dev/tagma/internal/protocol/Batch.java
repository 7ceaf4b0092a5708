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

/**
 * The content of one slot: clients' envelopes, the primary's time and a random seed. Ordering many
 * requests at once is the request batching of section 6.1 of the PBFT paper (Castro and Liskov,
 * 2002).
 */
public final class Batch implements Encodable {
  public static final int SEED_BYTES = 16;

  /**
   * The empty batch that fills a slot for which a view change chooses no other batch. It is the
   * null request of the PBFT paper, section 4.5. Every replica knows it, so it is never fetched.
   */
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
    // The digest covers the signatures too. Otherwise one digest could name both a validly signed
    // batch and a badly signed copy of it.
    Encoder content = new Encoder().number(time).raw(seed);
    envelopes.forEach(envelope -> content.value(envelope.digest()).raw(envelope.signature()));
    digest = Digest.of(content);
  }

  /**
   * Decodes a batch and checks its size limits. The caller must still check the envelopes'
   * signatures.
   */
  public static Batch read(Decoder in) {
    Batch batch =
        new Batch(in.number(), in.raw(SEED_BYTES), in.list(Limits.BATCH_ENVELOPES, Envelope::read));
    MalformedException.require(batch.size <= Limits.BATCH_BYTES, "a batch is too large");
    return batch;
  }

  /** Decodes only the time at the start of an encoded batch, and leaves the rest unread. */
  public static long readTime(Decoder in) {
    return in.number();
  }

  /** Returns the time that the primary gave this batch, in milliseconds since 1970. */
  public long time() {
    return time;
  }

  public Bytes seed() {
    return seed;
  }

  public List<Envelope> envelopes() {
    return envelopes;
  }

  /**
   * Returns whether any envelope carries the commit hint, by which a client asks the replicas to
   * start the slow path without waiting to be asked. See section 4.4.1 of Kotla's dissertation xBFT
   * (2008).
   */
  public boolean hasCommitHint() {
    return envelopes.stream().anyMatch(envelope -> envelope.header().commitHint());
  }

  /** Returns the total size of the envelopes, in bytes. */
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
