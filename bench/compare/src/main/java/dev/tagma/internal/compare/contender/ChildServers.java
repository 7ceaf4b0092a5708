package dev.tagma.internal.compare.contender;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A system whose processes the comparison has started one by one. */
record ChildServers(String version, List<Child> children) implements Servers {
  @Override
  public Map<String, ProcessHandle> processes() throws IOException {
    Map<String, ProcessHandle> processes = new TreeMap<>();
    for (Child child : children) {
      processes.put(child.name(), child.handle());
    }
    return processes;
  }
}
