package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * What lets a reader check a fragment.
 *
 * @param allHashes empty if the fragment fits the checksum. Else its server has cut it from the
 *     whole block, and these are the hashes of all that block's fragments
 */
public record Label(Checksum checksum, List<Digest> allHashes) implements Encodable {
  public static Label read(Decoder in, Shape shape) {
    return new Label(
        Checksum.read(in, shape), in.times(in.flag() ? shape.servers() : 0, Digest::read));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(checksum).flag(!allHashes.isEmpty());
    allHashes.forEach(out::value);
  }
}
