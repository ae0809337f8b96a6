use fieldloom::prelude::*;

fn main() {
    let _ = Field::<f32, 2>::builder([4, 4]).offset([-2]).build();
}
