package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * A server's authenticated statement of the highest timestamp number that it has prepared or
 * committed for a block. It is {@code ts_prepare} with its MACs in the Loft paper, section 3.5
 * (non-skipping timestamps).
 *
 * <p>For a write or a rewrite, a server prepares a number only if it is at most one above the
 * server's own highest, or at most one above a number that the proofs of f+1 servers have reached.
 * So no Byzantine client or server can exhaust the numbers. The paper does not allow the one extra,
 * without which a writer can be stuck after a commit that has reached only one server.
 *
 * @param macs for each server, a MAC of the number
 */
public record TimestampProof(long number, List<Mac128> macs) implements Encodable {
  /**
   * The part of a timestamp proof that is sent to one server: the number, and the one MAC that this
   * server can verify.
   *
   * @param from the server that issued the proof
   */
  public record ForServer(int from, long number, Mac128 mac) implements Encodable {
    static ForServer read(Decoder in, CodeParameters codeParams) {
      return new ForServer(in.upTo(codeParams.servers() - 1), in.number(), Mac128.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(from).number(number).value(mac);
    }
  }

  static TimestampProof read(Decoder in, CodeParameters codeParams) {
    return new TimestampProof(in.number(), in.repeated(codeParams.servers(), Mac128::read));
  }

  /**
   * Returns the part of this proof, which server {@code from} has issued, that server {@code to}
   * can verify.
   */
  public ForServer forServer(int from, int to) {
    return new ForServer(from, number, macs.get(to));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(number);
    macs.forEach(out::value);
  }
}
