package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * A server's word that a block's numbers have come this far. No server goes more than one beyond
 * what it has seen itself or f+1 vouch for, so nobody can use the numbers up.
 *
 * @param tags for each server, a MAC of the number
 */
public record Voucher(long number, List<Tag> tags) implements Encodable {
  /** The part of a voucher that one server can check. */
  public record Shown(int from, long number, Tag tag) implements Encodable {
    static Shown read(Decoder in, Shape shape) {
      return new Shown(in.upTo(shape.servers() - 1), in.number(), Tag.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(from).number(number).value(tag);
    }
  }

  static Voucher read(Decoder in, Shape shape) {
    return new Voucher(in.number(), in.times(shape.servers(), Tag::read));
  }

  public Shown show(int from, int to) {
    return new Shown(from, number, tags.get(to));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(number);
    tags.forEach(out::value);
  }
}
