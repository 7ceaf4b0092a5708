package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Hkdf;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import javax.crypto.Mac;

/**
 * The maker and verifier of the MACs by which servers authenticate statements to each other, with
 * clients as the carriers (Loft paper, sections 3.1.1 and 3.3.2).
 *
 * <p>Unlike in the paper, each MAC also covers its purpose, the volume, the block, the sender and
 * the receiver. So a client can neither replay a MAC for another block nor reflect it to its
 * sender.
 */
public final class ServerMacs {

  /**
   * What a MAC authenticates: a nonce, a prepare ack ({@code GRANT}) or a timestamp proof
   * ({@code VOUCHER}). A constant's name is part of the MAC's input, so it must not change.
   */
  private enum MacPurpose {
    NONCE,
    GRANT,
    VOUCHER
  }

  private final int self;
  private final List<Mac> hmacs;

  /**
   * Takes the key that this server shares with each server, by server index. The key at its own
   * index is known to no other server, and is used for its nonces.
   */
  public ServerMacs(int self, List<Bytes> keys) {
    this.self = self;
    hmacs = keys.stream().map(key -> Hkdf.hmac(key.toByteArray())).toList();
  }

  /**
   * Returns this server's nonce for a timestamp. It is computed as a MAC, so the server can
   * recognise it later without having stored it.
   */
  public Mac128 nonce(BlockId block, WriteTimestamp timestamp) {
    return mac(MacPurpose.NONCE, block, self, self, timestamp);
  }

  public PrepareAck prepareAck(BlockId block, WriteTimestamp timestamp) {
    Mac128 nonce = nonce(block, timestamp);
    return new PrepareAck(
        nonce,
        macsForAllServers(MacPurpose.GRANT, block, out -> out.value(timestamp).value(nonce)));
  }

  public TimestampProof timestampProof(BlockId block, long number) {
    return new TimestampProof(
        number, macsForAllServers(MacPurpose.VOUCHER, block, out -> out.number(number)));
  }

  /**
   * Verifies prepare acks for a timestamp, and returns the nonces of the valid ones, by the server
   * that issued each. No server counts twice.
   */
  Map<Integer, Mac128> verifyAcks(
      BlockId block, WriteTimestamp timestamp, List<PrepareAck.ForServer> acks) {
    Map<Integer, Mac128> nonces = new TreeMap<>();
    acks.stream()
        .filter(ack -> ack.mac()
            .matches(mac(
                MacPurpose.GRANT,
                block,
                ack.from(),
                self,
                out -> out.value(timestamp).value(ack.nonce()))))
        .forEach(ack -> nonces.put(ack.from(), ack.nonce()));
    return nonces;
  }

  /**
   * Verifies timestamp proofs, and returns the numbers in the valid ones, at most one for each
   * server.
   */
  Collection<Long> verifyTimestampProofs(
      BlockId block, List<TimestampProof.ForServer> timestampProofs) {
    Map<Integer, Long> numbers = new TreeMap<>();
    timestampProofs.stream()
        .filter(timestampProof -> timestampProof
            .mac()
            .matches(mac(
                MacPurpose.VOUCHER,
                block,
                timestampProof.from(),
                self,
                out -> out.number(timestampProof.number()))))
        .forEach(timestampProof -> numbers.put(timestampProof.from(), timestampProof.number()));
    return numbers.values();
  }

  private List<Mac128> macsForAllServers(MacPurpose purpose, BlockId block, Encodable body) {
    return IntStream.range(0, hmacs.size())
        .mapToObj(to -> mac(purpose, block, self, to, body))
        .toList();
  }

  private Mac128 mac(MacPurpose purpose, BlockId block, int from, int to, Encodable body) {
    Encoder text =
        new Encoder().text(purpose.name()).value(block).number(from).number(to).value(body);
    return Mac128.read(new Decoder(hmacs.get(from == self ? to : from).doFinal(text.toArray())));
  }
}
