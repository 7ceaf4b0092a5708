package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ErasureCoding;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.ProviderStatement;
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
 * The description of a pack: up to 4 MiB of encrypted data, erasure-coded into one shard for each
 * provider. Provider i holds shard i. This is the coding across providers of SafeStore (Kotla,
 * 2008), section 5.3.
 *
 * @param id a random id, from which the pack's key is derived. Chunks refer to their pack by this
 *     id, because its hashes are not known until it is full
 * @param shards the hash of each shard, by provider index
 */
public record Pack(Bytes id, ObjectName.Kind kind, ErasureCoding coding, List<Digest> shards)
    implements Encodable {
  public static final int ID_BYTES = 16;

  /**
   * A pack that has been stored, with the receipts for its shards.
   *
   * @param receipts by provider index. A provider that does not sign, or did not take its shard,
   *     has no receipt
   */
  public record WithReceipts(Pack pack, Map<Integer, ProviderStatement> receipts)
      implements Encodable {
    public static WithReceipts read(Decoder in) {
      Pack pack = Pack.read(in);
      Map<Integer, ProviderStatement> receipts = new TreeMap<>();
      for (int index = 0; index < pack.shards.size(); index++) {
        if (in.flag()) {
          receipts.put(index, ProviderStatement.read(in));
        }
      }
      return new WithReceipts(pack, receipts);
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
        ObjectName.Kind.read(in),
        new ErasureCoding(in.upTo(OwnerFolder.MAX_PROVIDERS), in.upTo(ObjectName.MAX_OBJECT_BYTES)),
        in.list(OwnerFolder.MAX_PROVIDERS, Digest::read));
    MalformedException.require(
        0 < pack.coding.m() && pack.coding.m() <= pack.shards.size(),
        "a pack's code is impossible");
    return pack;
  }

  /** Returns the name of the shard that the provider with this index holds. */
  public ObjectName name(int provider) {
    return new ObjectName(kind, shards.get(provider));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(id)
        .flag(kind == ObjectName.Kind.SHARD)
        .number(coding.m())
        .number(coding.length())
        .list(shards);
  }
}
