package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;

/**
 * The latest write that a server has committed.
 *
 * @param nonces those of the grants that it was shown, by their servers
 */
public record Commitment(Stamp stamp, Map<Integer, Tag> nonces) implements Encodable {
  public static final Commitment INITIAL = new Commitment(Stamp.INITIAL, Map.of());

  public static Commitment read(Decoder in, Shape shape) {
    Stamp stamp = Stamp.read(in);
    Map<Integer, Tag> nonces = new HashMap<>();
    int last = -1;
    for (int count = in.upTo(shape.servers()); count > 0; count--) {
      int server = in.upTo(shape.servers() - 1);
      MalformedException.require(server > last, "nonces are out of order");
      nonces.put(server, Tag.read(in));
      last = server;
    }
    return new Commitment(stamp, nonces);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(stamp).number(nonces.size());
    new TreeMap<>(nonces).forEach((server, nonce) -> out.number(server).value(nonce));
  }
}
