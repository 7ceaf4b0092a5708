package dev.tagma.internal.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.VouchCertificate;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class BatchTest {
  /** A batch with one envelope, as version 0.1.0 encoded it. */
  private static final byte[] OLD = HexFormat.of()
      .parseHex("80d095ffbc31303132333435363738396162636465660114"
          + "0161010000000000000002030301010103707574" + "55".repeat(64));

  private final Batch plain = Decoder.decode(OLD, Batch::read);

  @Test
  void aBatchWithoutCertificatesHasTheBytesDigestAndSizeThatItHadInTheFirstRelease() {
    assertThat(plain.encode()).isEqualTo(OLD);
    assertThat(plain.digest())
        .hasToString("d8ad1f8d1680d1ccdf6103809f5589fad3c1afe87b0a0f7b55cfad5820a9fec5");
    assertThat(plain.size()).isEqualTo(89);
  }

  /** Otherwise one digest could name a valid batch and an invalid one. */
  @Test
  void theDigestAndTheSizeCoverTheCertificates() {
    Batch one = withCertificates(1);
    assertThat(List.of(plain.digest(), one.digest(), withCertificates(2).digest()))
        .doesNotHaveDuplicates();
    assertThat(one.size())
        .isGreaterThan(plain.size() + one.certificates().get(0).encode().length);
    assertThat(Decoder.decode(one.encode(), Batch::read).digest()).isEqualTo(one.digest());
  }

  @Test
  void aBatchHasFromOneToSixteenCertificatesIfItSaysThatItHasAny() {
    byte[] tooMany = withCertificates(Limits.BATCH_VOUCH_CERTIFICATES + 1).encode();
    byte[] none = new Encoder()
        .number(plain.time())
        .raw(plain.seed())
        .number(Limits.BATCH_ENVELOPES + 1)
        .number(0)
        .list(plain.envelopes())
        .toArray();
    for (byte[] bytes : List.of(tooMany, none)) {
      assertThatThrownBy(() -> Decoder.decode(bytes, Batch::read))
          .isInstanceOf(MalformedException.class);
    }
  }

  private Batch withCertificates(int count) {
    VouchCertificate certificate =
        new VouchCertificate(List.of(EnvelopeId.of(plain.envelopes().get(0))), List.of());
    return new Batch(
        plain.time(), plain.seed(), plain.envelopes(), Collections.nCopies(count, certificate));
  }
}
