;; A request's parameters start at its byte 24. Here they are two letters from a to p for each byte of
;; the response, and then a full stop.
(module
  (@custom "chargebook.manifest"
    "{\"abi\":1,\"name\":\"echo\",\"version\":\"1\",\"stage\":STAGE,\"reads\":[],\"rules\":[],\"reasons\":[\"r\"]}")
  (memory (export "memory") 16)
  (func (export "chargebook_alloc") (param i32) (result i32) (i32.const 0))
  (func (export "chargebook_call") (param i32 i32) (result i64) (local $at i32) (local $length i32)
    (block $done
      (loop $next
        (br_if $done (i32.eq (i32.load8_u offset=24 (local.get $at)) (i32.const 46)))
        (i32.store8 (local.get $length)
          (i32.or
            (i32.shl (i32.sub (i32.load8_u offset=24 (local.get $at)) (i32.const 97)) (i32.const 4))
            (i32.sub (i32.load8_u offset=25 (local.get $at)) (i32.const 97))))
        (local.set $at (i32.add (local.get $at) (i32.const 2)))
        (local.set $length (i32.add (local.get $length) (i32.const 1)))
        (br $next)))
    (i64.extend_i32_u (local.get $length))))
