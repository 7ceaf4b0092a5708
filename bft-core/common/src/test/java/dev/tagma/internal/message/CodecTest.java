package dev.tagma.internal.message;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.MacKey;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CodecTest {
  private static final SessionId SESSION = new SessionId(3, -7);
  private static final Position POSITION = new Position(1, 300, Digest.of(Bytes.EMPTY));

  @TempDir
  Path folder;

  @ParameterizedTest
  @ValueSource(
      longs = {0, 1, 127, 128, 16_383, 16_384, Integer.MAX_VALUE, Decoder.NUMBER_LIMIT - 1})
  void aNumberReadsAsItWasWritten(long number) {
    assertThat(Decoder.<Long>decode(new Encoder().number(number).toArray(), Decoder::number))
        .isEqualTo(number);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "80", "8000", "0000", "ffffffffffffffff7f", "ffffffffffffffffff01"})
  void aShortPaddedOrHugeNumberIsMalformed(String hex) {
    assertThatThrownBy(() -> Decoder.decode(HexFormat.of().parseHex(hex), Decoder::number))
        .isInstanceOf(MalformedException.class);
  }

  @Test
  void largeAndSmallPiecesAreWrittenInOrder() {
    Random random = new Random(1);
    Encoder out = new Encoder();
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    for (int i = 0; i < 100; i++) {
      byte[] piece = new byte[random.nextInt(3) * 510 + random.nextInt(4)];
      random.nextBytes(piece);
      expected.writeBytes(piece);
      out = random.nextBoolean() ? out.raw(piece) : out.raw(Bytes.of(piece));

      assertThat(out.size()).isEqualTo(expected.size());
      assertThat(out.toArray()).isEqualTo(expected.toByteArray());
      assertThat(out.toBytes()).isEqualTo(Bytes.of(expected.toByteArray()));
    }
  }

  @Test
  void aHugeLengthIsRefusedBeforeAnythingIsAllocated() {
    byte[] hugeLength = new Encoder().number(Integer.MAX_VALUE).toArray();

    assertThatThrownBy(() -> new Decoder(hugeLength).array(Integer.MAX_VALUE))
        .isInstanceOf(MalformedException.class);
    assertThatThrownBy(() -> new Decoder(hugeLength).list(Integer.MAX_VALUE, Decoder::tag))
        .isInstanceOf(MalformedException.class);
  }

  @Test
  void changedBytesAreMalformedOrTheOneEncodingOfSomethingElse() throws IOException {
    Envelope envelope = envelope(
        List.of(Operation.NOTHING, new Operation(Operation.Kind.COMMAND, Bytes.utf8("put"))));
    for (ToReplica message : List.of(
        new ToReplica.Attach(SESSION, true),
        new ToReplica.AskReply(SESSION, 3, 4, true),
        new ToReplica.Submit(true, envelope),
        new ToReplica.Submit(false, envelope, Bytes.of(new byte[3 * MacKey.MAC_BYTES])),
        new ToReplica.Read(9, List.of(Bytes.utf8("q"), Bytes.EMPTY)))) {
      assertMutationsAreMalformedOrCanonical(message, ToReplica::read);
    }
    for (ToClient message : List.of(
        new ToClient.Reply(
            0,
            POSITION,
            CommitLevel.LOCAL_COMMIT,
            SESSION,
            5,
            EncodedResults.whole(Bytes.utf8("r"))),
        new ToClient.Collected(
            new ToClient.Reply(0, POSITION, CommitLevel.FINAL, SESSION, 5, EncodedResults.NONE),
            List.of(new ToClient.ReplyMac(
                new ReplicaId(1), CommitLevel.FINAL, Bytes.of(new byte[MacKey.MAC_BYTES]))),
            3),
        new ToClient.Key(POSITION.history().toBytes()),
        new ToClient.ReadAnswers(
            0, 9, POSITION, EncodedResults.whole(Bytes.of(new byte[1_000])).digestIfLarge()),
        new ToClient.Status(
            0,
            POSITION,
            new CheckpointId(256, POSITION.history(), POSITION.history()),
            new CheckpointId(512, POSITION.history(), POSITION.history()),
            true,
            false,
            40,
            7,
            1,
            new ToClient.UsigState(true, false),
            new ClockReadings(1, 2, 3),
            Optional.of("an alarm"),
            Optional.of("slot 7")))) {
      assertMutationsAreMalformedOrCanonical(message, ToClient::read);
    }
  }

  @Test
  void aStatusTruncatesLongTextBetweenCharacters() {
    CheckpointId checkpoint = new CheckpointId(256, POSITION.history(), POSITION.history());
    ToClient.Status status = new ToClient.Status(
        0,
        POSITION,
        checkpoint,
        checkpoint,
        true,
        false,
        0,
        0,
        0,
        ToClient.UsigState.NONE,
        new ClockReadings(0, 0, 0),
        Optional.empty(),
        Optional.of("€".repeat(1_000)));

    assertThat(status.stuckOperation()).contains("€".repeat(341));
    assertThat(Decoder.decode(status.encode(), ToClient::read)).isEqualTo(status);
  }

  @Test
  void theFullestEnvelopeThatAClientMakesFitsEveryLimit() throws IOException {
    Bytes payload = Bytes.of(new byte[Limits.PAYLOAD_BYTES / Limits.ENVELOPE_OPERATIONS]);
    Envelope envelope = envelope(Collections.nCopies(
        Limits.ENVELOPE_OPERATIONS, new Operation(Operation.Kind.QUERY, payload)));

    assertThat(Decoder.decode(envelope.encode(), Envelope::read).operations())
        .hasSize(Limits.ENVELOPE_OPERATIONS);
    assertThat(envelope.size()).isBetween(envelope.encode().length, Limits.BATCH_BYTES);
    assertThat(new ToReplica.Submit(false, envelope).encode().length)
        .isLessThan(Limits.FRAME_BYTES);
  }

  private Envelope envelope(List<Operation> operations) throws IOException {
    Keyring keyring = TestCluster.create(folder, 7400).keyring(TestCluster.CLIENT);
    return Envelope.sign(
        new Envelope.Header(TestCluster.CLIENT, SESSION, 5, 2), operations, keyring);
  }

  /**
   * Checks that each of many random mutations of a message is either refused, or is the exact
   * encoding of what it decodes to.
   */
  private static void assertMutationsAreMalformedOrCanonical(
      Encodable message, Function<Decoder, Encodable> reader) {
    assertThat(Decoder.decode(message.encode(), reader).encode()).isEqualTo(message.encode());
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 5_000; i++) {
      byte[] bytes = message.encode();
      bytes =
          Arrays.copyOf(bytes, bytes.length + (random.nextInt(4) == 0 ? random.nextInt(5) - 2 : 0));
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      try {
        assertThat(Decoder.decode(bytes, reader).encode()).isEqualTo(bytes);
      } catch (MalformedException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(1, 4_999);
  }
}
