package dev.tagma.internal.protocol;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.VouchCertificate;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The content of one slot: clients' envelopes, any vouch certificates for them, the primary's time
 * and a random seed. Ordering many requests at once is the request batching of section 6.1 of the
 * PBFT paper (Castro and Liskov, 2002).
 */
public final class Batch implements Encodable {
  public static final int SEED_BYTES = 16;

  /**
   * The empty batch that fills a slot for which a view change chooses no other batch. It is the
   * null request of the PBFT paper, section 4.5. Every replica knows it, so it is never fetched.
   */
  public static final Batch NULL = new Batch(0, Bytes.of(new byte[SEED_BYTES]), List.of());

  /**
   * Written in place of the number of envelopes if vouch certificates follow. No batch has that
   * many envelopes, so a batch without certificates needs no mark of its own.
   */
  private static final int HAS_CERTIFICATES = Limits.BATCH_ENVELOPES + 1;

  private final long time;
  private final Bytes seed;
  private final List<Envelope> envelopes;
  private final List<VouchCertificate> certificates;
  private final int envelopeBytes;
  private final int size;
  private final Digest digest;

  public Batch(long time, Bytes seed, List<Envelope> envelopes) {
    this(time, seed, envelopes, List.of());
  }

  public Batch(
      long time, Bytes seed, List<Envelope> envelopes, List<VouchCertificate> certificates) {
    this.time = time;
    this.seed = seed;
    this.envelopes = List.copyOf(envelopes);
    this.certificates = List.copyOf(certificates);
    envelopeBytes = envelopes.stream().mapToInt(Envelope::size).sum();
    // The digest covers the signatures too. Otherwise one digest could name both a validly signed
    // batch and a badly signed copy of it.
    Encoder content = new Encoder().number(time).raw(seed);
    envelopes.forEach(envelope -> content.value(envelope.digest()).raw(envelope.signature()));
    if (certificates.isEmpty()) {
      size = envelopeBytes;
    } else {
      // Each envelope adds 96 bytes and the certificates add 32, so the content is unambiguous.
      byte[] encoded = new Encoder().list(certificates).toArray();
      content.value(Digest.of(encoded));
      size = envelopeBytes + encoded.length;
    }
    digest = Digest.of(content);
  }

  /**
   * Decodes a batch and checks its size limits. The caller must still run its
   * {@link #signatureChecks}.
   */
  public static Batch read(Decoder in) {
    long time = in.number();
    Bytes seed = in.raw(SEED_BYTES);
    int count = in.upTo(HAS_CERTIFICATES);
    List<VouchCertificate> certificates = List.of();
    if (count == HAS_CERTIFICATES) {
      certificates = in.list(Limits.BATCH_VOUCH_CERTIFICATES, VouchCertificate::read);
      MalformedException.require(!certificates.isEmpty(), "a batch lacks its vouch certificates");
      count = in.upTo(Limits.BATCH_ENVELOPES);
    }
    Batch batch = new Batch(time, seed, in.repeated(count, Envelope::read), certificates);
    MalformedException.require(batch.envelopeBytes <= Limits.BATCH_BYTES, "a batch is too large");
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

  public List<VouchCertificate> certificates() {
    return certificates;
  }

  /** Returns a batch with this one's time, seed and vouch certificates, and other envelopes. */
  public Batch withEnvelopes(List<Envelope> others) {
    return new Batch(time, seed, others, certificates);
  }

  /**
   * Returns the checks that prove that every envelope comes from its client: one for each vouch,
   * and one for each envelope that no vouch certificate covers. Each checks one signature. The
   * outcome depends only on the batch and the epoch, so all correct replicas agree on it.
   *
   * @throws MalformedException here or from a check, if the batch is not authentic
   */
  public List<Runnable> signatureChecks(Keyring keyring) {
    List<Runnable> checks = new ArrayList<>();
    Set<EnvelopeId> uncovered = new HashSet<>();
    envelopes.forEach(envelope -> uncovered.add(EnvelopeId.of(envelope)));
    for (VouchCertificate certificate : certificates) {
      checks.addAll(certificate.signatureChecks(keyring));
      certificate.covered(keyring.cluster()).forEach(uncovered::remove);
    }
    for (Envelope envelope : envelopes) {
      if (uncovered.contains(EnvelopeId.of(envelope))) {
        checks.add(() -> envelope.authenticate(keyring));
      }
    }
    return checks;
  }

  /**
   * Returns whether any envelope carries the commit hint, by which a client asks the replicas to
   * start the slow path without waiting to be asked. See section 4.4.1 of Kotla's dissertation xBFT
   * (2008).
   */
  public boolean hasCommitHint() {
    return envelopes.stream().anyMatch(envelope -> envelope.header().commitHint());
  }

  /** Returns the total size of the envelopes, which {@link Limits#BATCH_BYTES} limits. */
  public int envelopeBytes() {
    return envelopeBytes;
  }

  /** Returns the total size of the envelopes and the vouch certificates, in bytes. */
  public int size() {
    return size;
  }

  public Digest digest() {
    return digest;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(time).raw(seed);
    if (!certificates.isEmpty()) {
      out.number(HAS_CERTIFICATES).list(certificates);
    }
    out.list(envelopes);
  }
}
