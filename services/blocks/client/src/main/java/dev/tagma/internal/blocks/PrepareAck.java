package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Map;

/**
 * A server's acknowledgement that it has prepared a write timestamp, which a client passes on to
 * the other servers in its commit (Loft paper, section 3.3.2, {@code s_prepare_common}).
 *
 * <p>A correct writer reveals an ack only once it has chosen that ack's timestamp for its write. So
 * when a server is sent its own nonce back, it knows that a client really made a write with that
 * timestamp (lemma 5 in section 3.4.2).
 *
 * @param nonce a value for this block and timestamp that only the issuing server can compute
 * @param macs for each server, a MAC of the timestamp and the nonce
 */
public record PrepareAck(Mac128 nonce, List<Mac128> macs) implements Encodable {
  /**
   * The part of a prepare ack that is sent to one server: the nonce, and the one MAC that this
   * server can verify (Loft paper, section 4).
   *
   * @param from the server that issued the ack
   */
  public record ForServer(int from, Mac128 nonce, Mac128 mac) implements Encodable {
    static ForServer read(Decoder in, CodeParameters codeParams) {
      return new ForServer(in.upTo(codeParams.servers() - 1), Mac128.read(in), Mac128.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(from).value(nonce).value(mac);
    }
  }

  static PrepareAck read(Decoder in, CodeParameters codeParams) {
    return new PrepareAck(Mac128.read(in), in.repeated(codeParams.servers(), Mac128::read));
  }

  /**
   * Returns the parts of the given acks that server {@code to} can verify. The map's keys are the
   * servers that issued the acks.
   */
  public static List<ForServer> forServer(Map<Integer, PrepareAck> acks, int to) {
    return acks.entrySet().stream()
        .map(by ->
            new ForServer(by.getKey(), by.getValue().nonce, by.getValue().macs.get(to)))
        .toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(nonce);
    macs.forEach(out::value);
  }
}
