package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The result of a scan: one page of entries, and the key at which the next page begins, if any. */
public record ScanResult(List<Map.Entry<Bytes, Bytes>> entries, Optional<Bytes> next)
    implements Encodable {
  public static ScanResult read(Decoder in) {
    return new ScanResult(
        in.list(
            KvRequest.MAX_ITEMS,
            each ->
                Map.entry(each.bytes(KvStep.MAX_KEY_BYTES), each.bytes(KvStep.MAX_VALUE_BYTES))),
        KvStep.readOptional(in));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(entries.size());
    entries.forEach(entry -> out.bytes(entry.getKey()).bytes(entry.getValue()));
    KvStep.writeOptional(out, next);
  }
}
