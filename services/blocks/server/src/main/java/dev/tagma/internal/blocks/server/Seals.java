package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.blocks.Voucher;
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
 * Makes and checks the MACs by which servers speak to each other through clients. Each covers its
 * purpose, the volume, the block, the sender and the receiver, so none can be used in another
 * place.
 */
public final class Seals {

  private enum Use {
    NONCE,
    GRANT,
    VOUCHER
  }

  private final int self;
  private final List<Mac> macs;

  /** Takes the key that this server shares with each server. That with itself is its alone. */
  public Seals(int self, List<Bytes> keys) {
    this.self = self;
    macs = keys.stream().map(key -> Hkdf.hmac(key.toByteArray())).toList();
  }

  public Tag nonce(BlockId block, Stamp stamp) {
    return tag(Use.NONCE, block, self, self, stamp);
  }

  public Grant grant(BlockId block, Stamp stamp) {
    Tag nonce = nonce(block, stamp);
    return new Grant(nonce, toAll(Use.GRANT, block, out -> out.value(stamp).value(nonce)));
  }

  public Voucher voucher(BlockId block, long number) {
    return new Voucher(number, toAll(Use.VOUCHER, block, out -> out.number(number)));
  }

  /** Returns the nonces of the grants that are for this stamp, by their servers. */
  Map<Integer, Tag> checkGrants(BlockId block, Stamp stamp, List<Grant.Shown> grants) {
    Map<Integer, Tag> nonces = new TreeMap<>();
    grants.stream()
        .filter(grant -> grant
            .tag()
            .matches(tag(
                Use.GRANT,
                block,
                grant.from(),
                self,
                out -> out.value(stamp).value(grant.nonce()))))
        .forEach(grant -> nonces.put(grant.from(), grant.nonce()));
    return nonces;
  }

  /** Returns the number that each server has vouched for. */
  Collection<Long> checkVouchers(BlockId block, List<Voucher.Shown> vouchers) {
    Map<Integer, Long> numbers = new TreeMap<>();
    vouchers.stream()
        .filter(voucher -> voucher
            .tag()
            .matches(
                tag(Use.VOUCHER, block, voucher.from(), self, out -> out.number(voucher.number()))))
        .forEach(voucher -> numbers.put(voucher.from(), voucher.number()));
    return numbers.values();
  }

  private List<Tag> toAll(Use use, BlockId block, Encodable content) {
    return IntStream.range(0, macs.size())
        .mapToObj(to -> tag(use, block, self, to, content))
        .toList();
  }

  private Tag tag(Use use, BlockId block, int from, int to, Encodable content) {
    Encoder text =
        new Encoder().text(use.name()).value(block).number(from).number(to).value(content);
    return Tag.read(new Decoder(macs.get(from == self ? to : from).doFinal(text.toArray())));
  }
}
