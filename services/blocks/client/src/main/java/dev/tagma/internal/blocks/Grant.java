package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Map;

/**
 * A server's word that it has prepared a stamp. A correct writer shows nobody a grant until it has
 * settled on that stamp, so a nonce that has come back to its server proves that the write was
 * made.
 *
 * @param tags for each server, a MAC of the stamp and the nonce
 */
public record Grant(Tag nonce, List<Tag> tags) implements Encodable {
  /** The part of a grant that one server can check. */
  public record Shown(int from, Tag nonce, Tag tag) implements Encodable {
    static Shown read(Decoder in, Shape shape) {
      return new Shown(in.upTo(shape.servers() - 1), Tag.read(in), Tag.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(from).value(nonce).value(tag);
    }
  }

  static Grant read(Decoder in, Shape shape) {
    return new Grant(Tag.read(in), in.times(shape.servers(), Tag::read));
  }

  /** Returns what a server is shown of some servers' grants. */
  public static List<Shown> show(Map<Integer, Grant> grants, int to) {
    return grants.entrySet().stream()
        .map(
            by -> new Shown(by.getKey(), by.getValue().nonce, by.getValue().tags.get(to)))
        .toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(nonce);
    tags.forEach(out::value);
  }
}
