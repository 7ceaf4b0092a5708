package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A page of entries, and the key at which the next begins. */
public record ScanResult(List<Map.Entry<Bytes, Bytes>> entries, Optional<Bytes> next)
    implements Encodable {
  public static ScanResult read(Decoder in) {
    return new ScanResult(
        in.list(
            KvRequest.MAX_ITEMS,
            each -> Map.entry(each.bytes(Step.KEY_BYTES), each.bytes(Step.VALUE_BYTES))),
        Step.readOptional(in));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(entries.size());
    entries.forEach(entry -> out.bytes(entry.getKey()).bytes(entry.getValue()));
    Step.writeOptional(out, next);
  }
}
