package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Stripe;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Sealed bytes, coded across providers. Provider I has shard I.
 *
 * @param id random. Chunks name their pack by it, before the pack is full and its hashes are known
 */
public record Pack(Bytes id, Name.Kind kind, Stripe stripe, List<Digest> shards)
    implements Encodable {
  public static final int ID_BYTES = 16;

  /** A pack, and the receipts for its shards by their providers. */
  public record Kept(Pack pack, Map<Integer, Statement> receipts) implements Encodable {
    public static Kept read(Decoder in) {
      Pack pack = Pack.read(in);
      Map<Integer, Statement> receipts = new TreeMap<>();
      for (int index = 0; index < pack.shards.size(); index++) {
        if (in.flag()) {
          receipts.put(index, Statement.read(in));
        }
      }
      return new Kept(pack, receipts);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(pack);
      IntStream.range(0, pack.shards.size())
          .forEach(index -> out.optional(Optional.ofNullable(receipts.get(index))));
    }
  }

  public static Pack read(Decoder in) {
    Pack pack = new Pack(
        in.raw(ID_BYTES),
        Name.Kind.read(in),
        new Stripe(in.upTo(OwnerFolder.MAX_PROVIDERS), in.upTo(Name.MAX_OBJECT_BYTES)),
        in.list(OwnerFolder.MAX_PROVIDERS, Digest::read));
    MalformedException.require(
        0 < pack.stripe.m() && pack.stripe.m() <= pack.shards.size(),
        "a pack's code is impossible");
    return pack;
  }

  public Name name(int provider) {
    return new Name(kind, shards.get(provider));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(id)
        .flag(kind == Name.Kind.SHARD)
        .number(stripe.m())
        .number(stripe.length())
        .list(shards);
  }
}
