package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;

/**
 * The latest write of a block that a server has committed: {@code latest_commit} and its nonces in
 * the Loft paper, section 3.3.2.
 *
 * @param nonces the nonces of the valid prepare acks that came with the commit, by the server that
 *     issued each. A reader uses them to prove the write in a write-back
 */
public record CommittedWrite(WriteTimestamp timestamp, Map<Integer, Mac128> nonces)
    implements Encodable {
  public static final CommittedWrite INITIAL = new CommittedWrite(WriteTimestamp.INITIAL, Map.of());

  public static CommittedWrite read(Decoder in, CodeParameters codeParams) {
    WriteTimestamp timestamp = WriteTimestamp.read(in);
    Map<Integer, Mac128> nonces = new HashMap<>();
    int last = -1;
    for (int count = in.upTo(codeParams.servers()); count > 0; count--) {
      int server = in.upTo(codeParams.servers() - 1);
      MalformedException.require(server > last, "nonces are out of order");
      nonces.put(server, Mac128.read(in));
      last = server;
    }
    return new CommittedWrite(timestamp, nonces);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(timestamp).number(nonces.size());
    new TreeMap<>(nonces).forEach((server, nonce) -> out.number(server).value(nonce));
  }
}
