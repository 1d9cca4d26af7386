# Keeps large strings and arrays, and sleeps. It prints ObjectSpace's
# bytes for each line, outside the slots of the objects themselves.
require 'json'
require 'objspace'

def pages = Array.new(4000) { |number| 'p' * (2000 + number * 4) }
def columns = Array.new(1500) { |number| Array.new(1000 + number, 0) }
def log = 3000.times.inject(+'') { |text, _| text << 'l' * 5000 }

$kept = ObjectSpace.trace_object_allocations { [pages, columns, log] }
GC.start
bytes = Hash.new(0)
$kept.flat_map { |part| part.is_a?(Array) ? part : [part] }.each do |object|
  bytes[ObjectSpace.allocation_sourceline(object)] += ObjectSpace.memsize_of(object) - 40
end
puts JSON.generate(bytes)
$stdout.flush
sleep
