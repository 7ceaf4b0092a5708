package dev.tagma.internal.blocks.coding;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/** The block data in a prepare or a write-back, from which a server takes its fragment. */
@SuppressWarnings("ArrayRecordComponent") // Fragments are too large to copy, and never compared.
public sealed interface PreparePayload extends Encodable {
  PreparePayload NONE = new None();

  static PreparePayload read(Decoder in, CodeParameters codeParams) {
    int tag = in.tag();
    return switch (tag) {
      case 0 -> NONE;
      case 1 ->
        new Fragment(
            FingerprintedCrossChecksum.read(in, codeParams),
            in.rawArray(codeParams.fragmentBytes()));
      case 2 ->
        new WholeBlock(
            FingerprintedCrossChecksum.read(in, codeParams),
            in.repeated(codeParams.m(), data -> data.rawArray(codeParams.fragmentBytes())));
      default -> throw Decoder.unknownTag("payload", tag);
    };
  }

  /** No data, because the block is all zeros or the server already has its fragment. */
  record None() implements PreparePayload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(0);
    }
  }

  /**
   * The server's own fragment, which is consistent with the checksum (Loft paper, section 3.3.2,
   * {@code s_rpc_prepare_frag}).
   */
  record Fragment(FingerprintedCrossChecksum checksum, byte[] bytes) implements PreparePayload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(1).value(checksum).raw(bytes);
    }
  }

  /**
   * The whole block, as its m data fragments (Loft paper, section 3.3.2,
   * {@code s_rpc_prepare_block}). It goes to a server that cannot verify its fragment alone: one of
   * the last f servers, or one whose fragment is not consistent with the checksum.
   */
  record WholeBlock(FingerprintedCrossChecksum checksum, List<byte[]> data)
      implements PreparePayload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2).value(checksum);
      data.forEach(out::raw);
    }
  }
}
